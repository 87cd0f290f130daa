"""Makes `torch` and `torch.*` other names for this package's modules."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec

from . import lazy_modules
from .public_paths import movable_module_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType

# While this is "1", rushlight_alias.pth installs the alias as each new interpreter starts.
ENVIRONMENT_VARIABLE = "RUSHLIGHT_AS_TORCH"
TORCH_METADATA = "Metadata-Version: 2.1\nName: torch\nVersion: 2.13.0+rushlight\n"


def _is_within(name: object, package: str) -> bool:
    return isinstance(name, str) and name.partition(".")[0] == package


def _torch_name(name: str) -> str:
    return "torch" + name.removeprefix("rushlight")


def _take_torch_names(module: ModuleType) -> None:
    """Pickles and libraries that dispatch on a class's module must see PyTorch's names."""
    if not _is_within(module.__name__, "rushlight"):
        return
    module.__name__ = _torch_name(module.__name__)
    sys.modules[module.__name__] = module
    for value in list(vars(module).values()):
        if _is_within(owner := movable_module_of(value), "rushlight"):
            value.__module__ = _torch_name(owner)


class _AliasImporter:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name == "functorch":
            real_name = "rushlight.func._functorch"
        elif _is_within(name, "torch"):
            real_name = "rushlight" + name.removeprefix("torch")
            if real_name not in sys.modules and not lazy_modules.Finder.find_spec(real_name, path):
                return None
        else:
            return None
        return ModuleSpec(name, lazy_modules.Substitute, loader_state=real_name)  # type: ignore[arg-type]

    @staticmethod
    def find_distributions(context: DistributionFinder.Context) -> Iterator[Distribution]:
        """Libraries ask the metadata for PyTorch's version before they import it."""
        if (context.name or "").lower() == "torch":
            from importlib.metadata import Distribution

            class Provided(Distribution):
                def read_text(self, filename: str) -> str | None:
                    return TORCH_METADATA if filename == "METADATA" else None

                def locate_file(self, path: str | os.PathLike[str]) -> str:  # type: ignore[override]
                    return os.path.join(os.path.dirname(sys.modules["rushlight"].__path__[0]), path)

            yield Provided()


def install() -> None:
    """Make `import torch` give Rushlight, in this process and in the Python processes it starts.

    Raises RuntimeError if the real PyTorch has been imported.
    """
    package = sys.modules["rushlight"]
    if sys.modules.get("torch", package) is not package:
        raise RuntimeError(
            "the real PyTorch is already imported; call rushlight.install() before `import torch`"
        )
    os.environ[ENVIRONMENT_VARIABLE] = "1"
    if _take_torch_names in lazy_modules.after_loading:
        return
    sys.meta_path.insert(0, _AliasImporter)
    lazy_modules.after_loading.insert(0, _take_torch_names)
    # A package comes before its modules, which take names from it.
    modules = sorted(name for name in list(sys.modules) if _is_within(name, "rushlight"))
    for callback in lazy_modules.after_loading:
        for name in modules:
            callback(sys.modules[name])
