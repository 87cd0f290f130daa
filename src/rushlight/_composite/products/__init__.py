"""Products of vectors, matrices and tensors written in Python."""
