"""Arguments that run `action` whenever they are read."""

import numpy


class _Meddler:
    def __init__(self, value, action):
        self.value, self.action = value, action

    def read(self):
        self.action()
        return self.value

    def __repr__(self):
        return f"{type(self).__name__}({self.value!r})"


class Index(_Meddler):
    def __index__(self):
        return self.read()


class Float(_Meddler):
    def __float__(self):
        return float(self.read())


class Sequence(_Meddler):
    def __len__(self):
        return len(self.read())

    def __getitem__(self, position):
        return self.read()[position]


class NumPyFloat(numpy.float32):
    """Unlike a `Float`, it is taken wherever a number is."""

    def __new__(cls, value, action):
        self = super().__new__(cls, value)
        self.action = action
        return self

    def __float__(self):
        self.action()
        return super().__float__()
