"""A tensor's attributes, memory and history, and the library's settings."""
