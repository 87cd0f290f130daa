"""Tools around the core: data loading, checkpointing, benchmarks and C++ extensions."""

from .._loading.lazy_modules import add_placeholders as _add_placeholders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import benchmark as benchmark
    from . import checkpoint as checkpoint
    from . import cpp_extension as cpp_extension
    from . import data as data
    from . import deterministic as deterministic
    from . import dlpack as dlpack
    from . import flop_counter as flop_counter
    from . import hooks as hooks
    from . import model_zoo as model_zoo

_add_placeholders(
    globals(),
    [
        "benchmark", "checkpoint", "cpp_extension", "data", "deterministic", "dlpack", "hooks",
        "model_zoo", "flop_counter", "_python_dispatch", "_pytree",
    ],
)  # fmt: skip
