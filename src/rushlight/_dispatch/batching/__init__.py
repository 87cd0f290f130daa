"""The rules of `vmap` that csrc/transforms/batch.cpp leaves to Python."""
