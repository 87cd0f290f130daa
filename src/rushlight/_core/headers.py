"""Where the C++ headers are."""

import os

from .. import _C


def get_include() -> str:
    """The directory to give a compiler so that it finds `<rushlight/rushlight.h>`."""
    return os.path.join(os.path.dirname(_C.__file__), "include")
