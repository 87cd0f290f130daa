"""The commands of `python -m rushlight`."""
