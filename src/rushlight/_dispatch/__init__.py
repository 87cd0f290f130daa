"""The Python side of the gate: handlers, their rules, and what stands in front of them."""
