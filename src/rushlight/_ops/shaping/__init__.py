"""Making, copying, joining and rearranging tensors."""
