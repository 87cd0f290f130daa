"""Runs a script, a module or a string as `python` would."""

from __future__ import annotations

import builtins
import os
import runpy
import sys
from importlib.machinery import BuiltinImporter, SourceFileLoader
from types import ModuleType, TracebackType


def _set_first_path(directory: str) -> None:
    # `python -m` has put the working directory there, unless -P or -I told it not to.
    if not sys.flags.safe_path:
        sys.path[0] = directory


def _is_importable_archive(path: str) -> bool:
    for hook in sys.path_hooks:
        try:
            hook(path)
        except ImportError:
            continue
        return True
    return False


def _report_from(traceback: TracebackType | None) -> None:
    """Leave the launcher's frames out of the report that Python is about to print."""
    while traceback is not None and traceback.tb_frame.f_globals is globals():
        traceback = traceback.tb_next
    report = sys.excepthook

    def report_once(kind: type[BaseException], error: BaseException, _: object) -> None:
        sys.excepthook = report
        report(kind, error.with_traceback(traceback), traceback)

    sys.excepthook = report_once


def _read_script(path: str) -> bytes:
    try:
        with open(path, "rb") as script:
            return script.read()
    except OSError as error:
        message = f"can't open file {path!r}: [Errno {error.errno}] {error.strerror}"
        print(f"{sys.executable}: {message}", file=sys.stderr)
        sys.exit(2)


def _run(arguments: list[str], main: dict[str, object]) -> None:
    first, *rest = arguments
    source: str | bytes
    if first == "-m":
        sys.argv[:] = ["-m", *rest[1:]]
        runpy._run_module_as_main(rest[0])  # type: ignore[attr-defined]
        return
    sys.argv[:] = ["-c", *rest[1:]] if first == "-c" else arguments
    if first in ("-c", "-"):
        source, path = (
            (rest[0], "<string>") if first == "-c" else (sys.stdin.buffer.read(), "<stdin>")
        )
        _set_first_path("")
    elif _is_importable_archive(path := os.path.join(os.getcwd(), first)):
        sys.path[: not sys.flags.safe_path] = [path]
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
        return
    else:
        source = _read_script(path)
        _set_first_path(os.path.dirname(os.path.realpath(path)))
        main.update(__file__=path, __loader__=SourceFileLoader("__main__", path))
        if sys.version_info < (3, 15):
            main["__cached__"] = None
    exec(compile(source, path, "exec", dont_inherit=True), main)


def run_as_main(arguments: list[str]) -> None:
    """`arguments` are what would follow `python`."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __loader__=BuiltinImporter)
    if sys.version_info < (3, 14):
        main.__annotations__ = {}
    try:
        _run(arguments, vars(main))
    except SystemExit:
        raise
    except BaseException as error:
        _report_from(error.__traceback__)
        raise
