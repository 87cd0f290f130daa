"""Counts instructions with valgrind's callgrind."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ._counts import FunctionCounts
from ._jobs import Job, command_for

_REGION = "rushlight_counted_region"


@dataclass
class CopyIfCallgrind:
    """A Timer's global that is pickled to the counted process, after `setup` has run there."""

    value: Any
    setup: str | None = None


class Profile(NamedTuple):
    inclusive: FunctionCounts
    exclusive: FunctionCounts
    text: str


def parse_profile(text: str) -> Profile:
    """Reads callgrind's format, written without compression and with one event."""
    context = {"ob": "???", "fl": "???"}
    function, after_call = "", False
    own, with_callees = [], []
    for line in text.splitlines():
        key, _, value = line.partition("=")
        if key in context:
            context[key] = value
        elif key == "fn":
            function = f"{context['fl']}:{value} [{context['ob']}]"
        elif key == "calls":
            after_call = True
        elif line[:1].isdigit():
            # A position and a cost, which is left out when it is zero.
            cost = (int([*line.split(), "0"][1]), function)
            with_callees.append(cost)
            if not after_call:
                own.append(cost)
            after_call = False
    return Profile(FunctionCounts.of(with_callees, True), FunctionCounts.of(own, False), text)


def require_valgrind() -> str:
    if (valgrind := shutil.which("valgrind")) is None:
        raise OSError("counting instructions needs valgrind; on Debian, `apt install valgrind`")
    return valgrind


def count_instructions(jobs: list[Job]) -> list[Profile]:
    """One profile for each job, all from one run of valgrind. Only the calling thread counts."""
    with tempfile.TemporaryDirectory() as scratch:
        command, environment = command_for(jobs, Path(scratch))
        if environment.get("RUSHLIGHT_ISA") == "avx512":  # which valgrind cannot run
            environment["RUSHLIGHT_ISA"] = "avx2"
        options = [
            "--tool=callgrind", "--quiet", "--collect-atstart=no", f"--toggle-collect={_REGION}",
            f"--dump-after={_REGION}", "--compress-strings=no", "--compress-pos=no",
            f"--callgrind-out-file={scratch.replace('%', '%%')}/out",
        ]  # fmt: skip
        done = subprocess.run(
            [require_valgrind(), *options, *command],
            env=environment, capture_output=True, text=True, errors="replace", check=False,
        )  # fmt: skip
        if done.returncode != 0:
            raise OSError(f"the statement failed under callgrind:\n{done.stderr}")
        dumps = [Path(scratch, f"out.{index + 1}") for index in range(len(jobs))]
        return [parse_profile(dump.read_text(errors="replace")) for dump in dumps]
