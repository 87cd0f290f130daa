"""Type stubs for the names that the core defines, or that Python attaches while it is imported."""
