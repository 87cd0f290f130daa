"""Reading and writing by position, and finding positions."""
