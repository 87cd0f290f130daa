"""`torch.compile`: when to record a function, and what must hold for a replay."""
