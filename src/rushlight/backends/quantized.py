"""The libraries that run quantised layers, of which there are none."""

engine = "none"
supported_engines = ["none"]
