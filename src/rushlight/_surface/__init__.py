"""Top-level functions whose work is done by the upper layers."""
