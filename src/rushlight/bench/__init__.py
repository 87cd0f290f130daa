"""The framework-overhead benchmark: `python -m rushlight.bench`."""
