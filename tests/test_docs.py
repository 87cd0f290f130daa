"""The manual's examples run and print what it says, and its links lead somewhere.

A `python` block that begins `# name.py` is a file for the page's `console` blocks, in which `...`
stands for any text. A page's other `python` blocks are one program for the launcher. A comment
before a block can say `not run`, or `needs` and some modules. `sh` blocks install things or take
minutes, and are not run.
"""

import importlib.util
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest
from support.isolation import CAN_COUNT_INSTRUCTIONS

from rushlight._launcher.compare import lines_agree

ROOT = Path(__file__).parent.parent
MANUAL = sorted(ROOT.glob("docs/*.md"))
BLOCK = re.compile(r"^(?:<!-- (.*?) -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
FILE_NAME = re.compile(r"# (\w+\.py)\n")


def blocks(page, language):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(note, text) for note, kind, text in found if kind == language and note != "not run"]


def files_of(page):
    named = ((FILE_NAME.match(text), text) for _, text in blocks(page, "python"))
    return {match[1]: text for match, text in named if match}


def program_of(page):
    return "\n".join(text for _, text in blocks(page, "python") if not FILE_NAME.match(text))


def python(arguments, folder):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def is_as_stated(printed, stated):
    if "..." not in stated:
        return lines_agree(printed, stated)
    return re.fullmatch(".*".join(map(re.escape, stated.split("..."))), printed) is not None


@pytest.mark.parametrize("page", [*filter(program_of, MANUAL)], ids=lambda page: page.name)
def test_programs_run(page, tmp_path):
    program = program_of(page)
    if "callgrind" in program and not CAN_COUNT_INSTRUCTIONS:
        pytest.skip("needs valgrind")
    (tmp_path / "example.py").write_text(program, encoding="utf-8")
    done = python(["-m", "rushlight", "example.py"], tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("page", "note", "session"),
    [
        pytest.param(page, *block, id=f"{page.name}-{number}")
        for page in MANUAL
        for number, block in enumerate(blocks(page, "console"), 1)
    ],
)
def test_commands_print_what_is_stated(page, note, session, tmp_path):
    for module in note.removeprefix("needs").split():
        if importlib.util.find_spec(module) is None:
            pytest.skip(f"needs {module}")
    for name, text in files_of(page).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    steps = re.findall(r"^\$ (?!echo)(.*)\n((?:[^$].*\n)*)(?:\$ echo \$\?\n(\d+))?", session, re.M)
    assert steps
    for command, stated, status in steps:
        program, *arguments = shlex.split(command)
        assert program == "python"
        done = python(arguments, tmp_path)
        assert done.returncode == int(status or 0), done.stderr
        pairs = zip(done.stdout.splitlines(), stated.splitlines(), strict=False)
        assert done.stdout.count("\n") == stated.count("\n"), done.stdout
        assert all(is_as_stated(*pair) for pair in pairs), done.stdout


@pytest.mark.parametrize("page", [*filter(files_of, MANUAL)], ids=lambda page: page.name)
def test_every_file_is_used_by_a_command(page):
    words = {word for _, session in blocks(page, "console") for word in session.split()}
    assert set(files_of(page)) <= words


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *MANUAL], ids=lambda page: page.name)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub("`[^`]*`", "", prose_of(page))):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link
