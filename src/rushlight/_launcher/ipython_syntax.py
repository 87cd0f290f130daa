"""Parses Python with IPython's additions: magics, shell commands and requests for help.

Only a line that Python rejects is rewritten, so a string or an operator is never taken for a
command. Every line keeps its number.
"""

from __future__ import annotations

import ast
import re
import warnings

# IPython's line magics and shell aliases, which also run without their `%`.
_AUTOMAGICS = """
    alias alias_magic autoawait autocall automagic autoreload autosave bookmark cat cd clear
    code_wrap colors conda config cp debug dhist dirs doctest_mode ed edit env gui hist history ldir
    less lf lk ll load load_ext loadpy logoff logon logstart logstate logstop ls lsmagic lx macro
    magic mamba man matplotlib micromamba mkdir more mv notebook page pastebin pdb pdef pdoc pfile
    pinfo pinfo2 pip popd pprint precision psearch psource pushd pwd pycat pylab quickref recall
    rehashx reload_ext rep rerun reset reset_selective rm rmdir run save sc set_env store sx system
    tb tensorboard unalias unload_ext uv who who_ls whos xdel xmode
"""
_ASSIGNMENT = r"(?: [^=!%#]+ = \s* )?"
_COMMAND = re.compile(
    rf"""{_ASSIGNMENT} [%!] | [?,;/] | .* \? \s* $
       | (?: {"|".join(_AUTOMAGICS.split())} ) \s+ [^\s=(]""",
    re.VERBOSE,
)
# What comes before Python on its line: a magic that measures it, or a prompt that was pasted.
_PREFIX = re.compile(
    rf"""(?: {_ASSIGNMENT} %%? )? (?: time | timeit | prun )
         (?: \s+ (?: -[nrplsvTD] \s* [\w./]+ | --?[a-z][a-z-]* ) )* \s+
       | (?: >>> | \.\.\.:? | In\ \[\d+\]: ) (?: \  | $ )""",
    re.VERBOSE,
)
_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]*%%(.*)")
_WITH_PYTHON_BODY = re.compile(
    r"(time|timeit|prun|capture|debug|memit|python3?)\b|(write)?file\b.*\.py\W*$"
)


def _rewrite(lines: list[str], index: int) -> bool:
    """Make Python of this line and those that backslashes join to it, if it is IPython's."""
    while index and lines[index - 1].endswith("\\"):
        index -= 1
    text = lines[index].lstrip()
    indent = lines[index].removesuffix(text)
    if prefix := _PREFIX.match(text):
        lines[index] = indent * (not text.startswith("...")) + text[prefix.end() :]
    elif _COMMAND.match(text):
        lines[index] = indent + "pass"
        while text.endswith("\\") and (index := index + 1) < len(lines):
            text, lines[index] = lines[index], ""
    else:
        return False
    return True


def parse_script(source: str) -> ast.Module:
    """Scripts that were exported from notebooks keep their commands."""
    lines = re.split(r"\r\n?|\n", source)
    while True:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse("\n".join(lines))
        except SyntaxError as error:
            number = min(error.lineno or 1, len(lines))
            if not _rewrite(lines, number - 1):
                raise SyntaxError(f"line {number} is not Python: {error.msg}") from None


def parse_cell(source: str) -> ast.Module:
    """A cell in another language counts as empty."""
    source = re.sub(r"\r\n?", "\n", source)
    if (magic := _CELL_MAGIC.match(source)) and not _WITH_PYTHON_BODY.match(magic[1]):
        return parse_script("")
    # IPython takes the first line's indentation off every line that has it.
    first = next(filter(str.strip, source.split("\n")), "")
    indent = first.removesuffix(first.lstrip())
    return parse_script("\n".join(line.removeprefix(indent) for line in source.split("\n")))
