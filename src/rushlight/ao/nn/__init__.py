"""The layers of quantised models."""
