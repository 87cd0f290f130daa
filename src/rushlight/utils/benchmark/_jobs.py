"""Runs statements in a process of their own, for a tool such as valgrind or perf to watch."""

from __future__ import annotations

import gc
import itertools
import os
import pickle
import sys
import textwrap
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import rushlight

from ..._loading.alias import ENVIRONMENT_VARIABLE

# The set-up's names are locals, as they are under timeit. The warm-up lets CPython specialise.
_LOOP = """
def _measure(_repeat, _call_counted, _number):
{setup}
    _runs = _repeat(None, min(_number, 30))
    def _loop():
        nonlocal _runs{rebound}
        for _ in _runs:
{stmt}
    _loop()
    _runs = _repeat(None, _number)
    _call_counted(_loop)
"""


@dataclass
class Job:
    """Python source, or the function `stmt` of the compiled `library`."""

    stmt: str
    setup: str
    number: int
    num_threads: int = 1
    library: str | None = None
    pickles: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)

    def add_value(self, name: str, value: object, setup: str | None) -> None:
        """Make `value` a global of the statement. `setup` defines what unpickling it needs."""
        self.pickles[name] = textwrap.dedent(setup or ""), pickle.dumps(value)

    def run(self) -> None:
        """Run the statement in this process, inside the region that the tools watch."""
        rushlight.set_num_threads(self.num_threads)
        if self.library is not None:
            from ..cpp_extension import _import_library

            getattr(_import_library("timed_loops", self.library), self.stmt)(self.number, True)
            return
        names: dict[str, Any] = {"torch": rushlight}
        for name, (setup, pickled) in self.pickles.items():
            exec(setup, vars(sys.modules["__main__"]))
            names[name] = pickle.loads(pickled)
        names |= {name: import_module(module) for name, module in self.modules.items()}
        exec(self.setup, names)
        shared = [name for name in names if name.isidentifier() and not name.startswith("__")]
        source = _LOOP.format(
            setup=textwrap.indent(
                "\n".join(f"{name} = globals()[{name!r}]" for name in shared), " " * 4
            ),
            rebound="".join(f", {name}" for name in shared),
            stmt=textwrap.indent(self.stmt, " " * 12),
        )
        exec(source, names)
        names["_measure"](itertools.repeat, rushlight._C._call_counted, self.number)


def command_for(jobs: list[Job], directory: Path) -> tuple[list[str], dict[str, str]]:
    """The command that runs the jobs in order, and its environment."""
    path = directory / "jobs.pickle"
    path.write_bytes(pickle.dumps(jobs))
    environment = os.environ | {"PYTHONHASHSEED": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    environment[ENVIRONMENT_VARIABLE] = "1" if sys.modules.get("torch") is rushlight else "0"
    code = f"from {__spec__.name} import main; main()"
    return [sys.executable, "-c", code, str(path)], environment


def main() -> None:
    gc.disable()
    for job in pickle.loads(Path(sys.argv[1]).read_bytes()):
        job.run()
