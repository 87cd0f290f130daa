"""The Python side of tensors, and the names at the top of the package that go with it."""

__all__: list[str] = []
