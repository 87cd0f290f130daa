"""Random draws written in Python."""
