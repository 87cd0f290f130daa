"""Tools around the core: data loading, checkpointing, benchmarks and C++ extensions."""

from .._submodules import add_placeholders

add_placeholders(globals(), ["benchmark", "checkpoint", "cpp_extension", "data", "dlpack", "hooks"])
