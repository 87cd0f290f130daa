"""What autograd adds to `Tensor` and to the top of the package."""

__all__: list[str] = []
