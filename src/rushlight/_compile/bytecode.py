"""The instructions of a code object that touch what is outside its frame, and their operands."""

from __future__ import annotations

import dis
import functools
import sys
from types import CodeType
from typing import Any, NamedTuple


class Unrecordable(Exception):
    """The function does something that a replay could not be trusted to do. It says what."""


class Event(NamedTuple):
    """`width` slots of the frame, from `first`, hold the operands of the instruction at `place`."""

    place: int
    kind: str
    detail: Any
    first: int
    width: int


# The kind of event, and how many operands are on top of the stack.
_WATCHED = {
    "LOAD_GLOBAL": ("load_global", 0), "STORE_GLOBAL": ("store_global", 0),
    "DELETE_GLOBAL": ("store_global", 0), "LOAD_ATTR": ("load_attribute", 1),
    "LOAD_METHOD": ("load_attribute", 1), "IMPORT_FROM": ("load_attribute", 1),
    "LOAD_SUPER_ATTR": ("load_from_super", 3), "STORE_ATTR": ("store_attribute", 1),
    "DELETE_ATTR": ("store_attribute", 1), "MAKE_FUNCTION": ("make_function", 1),
    "IMPORT_NAME": ("import_name", 2), "FORMAT_SIMPLE": ("format", 1),
    "CONVERT_VALUE": ("format", 1),
}  # fmt: skip
_OF_CELLS = {"LOAD_DEREF": "load_cell", "STORE_DEREF": "store_cell", "DELETE_DEREF": "store_cell"}
# These read or change only their operands, of which containers are guarded whole. An operand's
# own Python methods are frames like any other.
_HARMLESS = (
    "BEFORE_WITH", "BINARY_", "BUILD_", "CACHE", "CALL_INTRINSIC", "CHECK_E", "CLEANUP_THROW",
    "COMPARE_OP", "CONTAINS_OP", "CONVERT_VALUE", "COPY", "DELETE_FAST", "DELETE_SUBSCR", "DICT_",
    "END_FOR", "END_SEND", "EXTENDED_ARG", "FORMAT_", "FOR_ITER", "GET_ITER", "GET_LEN",
    "GET_YIELD_FROM_ITER", "IS_OP", "JUMP_", "KW_NAMES", "LIST_", "LOAD_ASSERTION_ERROR",
    "LOAD_CLOSURE", "LOAD_CONST", "LOAD_FAST", "MAKE_CELL", "MAP_ADD", "MATCH_KEYS",
    "MATCH_MAPPING", "MATCH_SEQUENCE", "NOP", "POP_", "PRECALL", "PUSH_", "RAISE_VARARGS",
    "RERAISE", "RESUME", "RETURN_", "SEND",
    "SET_ADD", "SET_FUNCTION_ATTRIBUTE", "SET_UPDATE", "STORE_FAST",
    "STORE_SLICE", "STORE_SUBSCR", "SWAP", "TO_BOOL", "UNARY_", "UNPACK_", "WITH_EXCEPT_START",
    "YIELD_VALUE", "NOT_TAKEN", "LOAD_COMMON_CONSTANT", "LOAD_SMALL_INT", "LOAD_SPECIAL",
)  # fmt: skip
_NEVER_GO_ON = (
    "RETURN_VALUE",
    "RETURN_CONST",
    "RAISE_VARARGS",
    "RERAISE",
    "JUMP_FORWARD",
    "JUMP_BACKWARD",
)
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)


def _stack_effect(instruction: dis.Instruction, jumps: bool) -> int:
    # Where the compiler's account differs from what the interpreter does.
    if instruction.opname == "RETURN_GENERATOR":
        return 1
    if sys.version_info < (3, 12) and instruction.opname in ("PRECALL", "CALL"):
        return 0 if instruction.opname == "PRECALL" else -1 - (instruction.arg or 0)
    return dis.stack_effect(instruction.opcode, instruction.arg, jump=jumps)


def _depths(bytecode: Any, instructions: list[dis.Instruction]) -> dict[int, int]:
    """How many values are on the stack before each instruction that can be reached."""
    places = {instruction.offset: place for place, instruction in enumerate(instructions)}
    pending = [
        (entry.target, entry.depth + 1 + entry.lasti) for entry in bytecode.exception_entries
    ]
    pending.append((0, 0))
    depths: dict[int, int] = {}
    while pending:
        offset, depth = pending.pop()
        for place in range(places[offset], len(instructions)):
            instruction = instructions[place]
            if instruction.offset in depths:
                break
            depths[instruction.offset] = depth
            if instruction.opcode in _JUMPS:
                pending.append((instruction.argval, depth + _stack_effect(instruction, True)))
            if instruction.opname.startswith(_NEVER_GO_ON):
                break
            depth += _stack_effect(instruction, False)
    return depths


def _is_only_returned(instructions: list[dis.Instruction], place: int) -> bool:
    return instructions[place + 1].opname == "RETURN_VALUE"


@functools.lru_cache(maxsize=4096)
def events_of(code: CodeType) -> tuple[Event, ...]:
    """What to watch in a frame of `code`."""
    bytecode = dis.Bytecode(code)
    instructions = list(bytecode)
    depths = _depths(bytecode, instructions)
    variables = len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
    events, start = [], 0
    for place, instruction in enumerate(instructions):
        name, argument = instruction.opname, instruction.arg or 0
        # A tracer is told of an instruction at its first prefix, and maybe at itself too.
        if place == 0 or instructions[place - 1].opname != "EXTENDED_ARG":
            start = instruction.offset
        if instruction.offset not in depths:
            continue
        top, detail = variables + depths[instruction.offset], instruction.argval
        if name in _OF_CELLS:
            kind, top, count = _OF_CELLS[name], argument + 1, 1
            if detail not in code.co_freevars:
                continue
        elif name in _WATCHED:
            kind, count = _WATCHED[name]
        elif name == "FORMAT_VALUE":
            kind, count = "format", 1 + bool(argument & 4)
        elif name == "BINARY_OP" and instruction.argrepr in ("%", "%="):
            kind, count = "format", 2
        elif name in ("CALL", "CALL_KW"):
            kind, top, count = "call", top - (name == "CALL_KW"), argument + 2
            detail = _is_only_returned(instructions, place)
        elif name == "CALL_FUNCTION_EX":
            kind, count = "call_unpacking", 3 + (sys.version_info >= (3, 14) or argument & 1)
        elif name.startswith(_HARMLESS):
            continue
        else:
            kind, count, detail = "refuse", 0, f"it runs the instruction {name}"
        for offset in {start, instruction.offset}:
            events.append(Event(offset // 2, kind, detail, top - count, count))
    return tuple(events)
