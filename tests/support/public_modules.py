"""The modules of the package that programs may import."""

from importlib.util import find_spec
from pathlib import Path

import rushlight

PACKAGE = Path(rushlight.__file__).parent


def importable_public_modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        parts = parts[:-1] if parts[-1] == "__init__" else parts
        lacks_dependency = "tensorboard" in parts and not find_spec("tensorboard")
        is_part_of_a_command = parts[1:-1] == ("bench",)
        if not (lacks_dependency or is_part_of_a_command) and not any(
            part.startswith("_") for part in parts
        ):
            yield ".".join(parts)
