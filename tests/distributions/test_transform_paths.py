"""Transforms go by the module path that pickles know them by."""

import pickle

from rushlight.distributions import transforms


def test_classes_name_the_public_module():
    classes = [value for value in vars(transforms).values() if isinstance(value, type)]
    assert {kind.__module__ for kind in classes} == {transforms.__name__}
    inverse = transforms.ExpTransform().inv
    assert pickle.loads(pickle.dumps(inverse)) == inverse
