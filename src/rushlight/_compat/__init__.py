"""What exists only because PyTorch has it."""
