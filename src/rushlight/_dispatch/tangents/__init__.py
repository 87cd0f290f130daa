"""The rules of forward mode that csrc/transforms/dual.cpp leaves to Python."""
