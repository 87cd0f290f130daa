"""The commands of `python -m rushlight`."""

# Rushlight's own version; `__version__` is the release of PyTorch that it matches.
RELEASE = "0.1.0"
