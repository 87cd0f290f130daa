"""usage: python -m rushlight (script.py | -m module | -c code) [arguments]

Runs the program as `python` would, with `torch` resolving to Rushlight. Python's own
options, such as -u, go before `-m rushlight`.

  --check PATH...  list the PyTorch names that Rushlight lacks in scripts, notebooks or packages
  --compare ...    run the program on PyTorch too, and compare the times and the output
  --provide-torch  install a `torch` package that is Rushlight, so no launcher is needed
  --version        show the build, the instruction set and the number of threads
"""

import os
import sys
from importlib import import_module

import rushlight
from rushlight._launcher import RELEASE
from rushlight._launcher.run import run_as_main


def describe_build() -> str:
    threads = rushlight.get_num_threads()
    return (
        f"Rushlight {RELEASE} (PyTorch {rushlight.__version__}), "
        f"built with {rushlight._C._compiler()}, "
        f"{rushlight._C._instruction_set()} kernels, {threads} thread{'s' * (threads != 1)}"
    )


def as_program(arguments: list[str]) -> list[str] | None:
    """The arguments with `-m` or `-c` apart from its value, or None if they name no program."""
    first = arguments[0] if arguments else ""
    if first[:2] in ("-m", "-c"):
        program = [first[:2], *filter(None, [first[2:]]), *arguments[1:]]
        return program if program[1:] else None
    return arguments if first == "-" or first[:1] not in ("", "-") else None


def main(arguments: list[str]) -> None:
    first = arguments[0] if arguments else ""
    if first in ("-h", "--help"):
        print(__doc__, end="")
    elif arguments == ["--version"]:
        print(describe_build())
    elif first == "--check" and arguments[1:]:
        from rushlight._launcher.check import check

        sys.exit(check(arguments[1:]))
    elif first == "--compare" and (program := as_program(arguments[1:])):
        from rushlight._launcher.compare import compare

        sys.exit(compare(program))
    elif arguments == ["--provide-torch"]:
        from rushlight._launcher.provide import provide_torch

        provide_torch()
    elif program := as_program(arguments):
        rushlight.install()
        if "force" in os.environ.get("RUSHLIGHT_COMPILE", ""):
            # With the rest of start-up, and not in the middle of the first call.
            import_module("rushlight._compile.functions")
        run_as_main(program)
    else:
        print(__doc__, end="", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main(sys.argv[1:])
