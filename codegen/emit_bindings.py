"""A family's Python bindings: tables for the shared parser, and a thin call for each overload."""

from __future__ import annotations

from dataclasses import replace

from .emit_declarations import declaration_row, parameter_row
from .emit_functions import call_with_destination
from .emit_pointwise import bits
from .model import NO_DEFAULT, OPTION_PARAMETERS, Family, Op, Operation, Parameter, cpp_literal


def read_argument(parameter: Parameter, index: int) -> str:
    value = f"a.{parameter.type.accessor}({index})"
    if parameter.annotation == "Options" or (
        parameter.default is NO_DEFAULT and not parameter.optional
    ):
        return value
    if parameter.is_tensor:
        return f"a.optional_tensor({index})"
    kind = parameter.cpp_type
    if not parameter.is_wrapped and parameter.optional:
        return f"a.has({index}) ? {value} : nullptr"
    default = parameter.cpp_default or "std::nullopt"
    if isinstance(parameter.default, tuple):
        default = f"IntArrayRef({default})" if parameter.default else "IntArrayRef()"
    return f"a.has({index}) ? {kind}({value}) : {kind}({default})"


def read_arguments(op: Op) -> dict[str, str]:
    arguments, index = {}, 0
    for parameter in op.parameters:
        arguments[parameter.name] = read_argument(parameter, index)
        index += len(OPTION_PARAMETERS) if parameter.annotation == "Options" else 1
    return arguments


def wrapped_call(op: Op, arguments: dict[str, str], named_tuple: str | None) -> str:
    call = f"rushlight::{op.cpp_name}({', '.join(arguments.values())})"
    return f"wrap({call}, &{named_tuple})" if named_tuple else f"wrap({call})"


def invocation(op: Op, named_tuple: str | None) -> str:
    arguments = read_arguments(op)
    if op.cpp_result == "void":
        return (
            f"rushlight::{op.cpp_name}({', '.join(arguments.values())}); return none().release();"
        )
    if not (op.takes_out and op.takes_destination):
        return f"return {wrapped_call(op, arguments, named_tuple)};"
    out, check = f"a.optional_tensor({len(op.python_parameters) - 1})", ""
    if op.declaration.out == "exact":
        is_predicate = op.is_pointwise and op.declaration.returns_bool
        dtype = "kBool" if is_predicate else "a.tensor(0).dtype()"
        check = f'if ({out}.defined()) check_out_dtype({out}, {dtype}, "{op.name}"); '
    call = call_with_destination(op, f"Destination::out({out})", list(arguments.values()))
    return f"{check}return wrap({call});"


def invocation_with_out(op: Op, named_tuple: str | None) -> str:
    """For an operation that makes new tensors, which are then copied."""
    arguments, rule = read_arguments(op), op.declaration.out
    enumerator = "Casts" if rule is True else rule.title().replace("_", "")
    lines = [
        f'OutArgument out(a.object({len(op.python_parameters) - 1}), "{op.name}", '
        f"OutRule::{enumerator});",
        *(f"out.check_apart_from({arguments[name]});" for name in op.declaration.out_apart_from),
    ]
    if rule in ("sets_dtype", "flat"):
        name = "dtype" if "dtype" in arguments else "options"
        arguments[name] = f"out.settle({arguments[name]})"
    elif rule == "widens":
        name = op.parameters[0].name
        arguments[name] = f"out.widened({arguments[name]})"
    return " ".join([*lines, f"return out.receive({wrapped_call(op, arguments, named_tuple)});"])


def tensor_check(op: Op) -> str:
    """The statement that refuses a call with numbers for all the operands of `needs_tensor`."""
    names, wanted = [parameter.name for parameter in op.parameters], op.declaration.needs_tensor
    if not wanted:
        return ""
    holds = " || ".join(f"a.operand({names.index(name)}).is_tensor()" for name in wanted)
    message = f"{op.name}(): argument {' or '.join(map(repr, wanted))} must be Tensor, not a number"
    return f"RL_CHECK_TYPE({holds}, {cpp_literal(message)}); "


def python_signature(op: Op, *, method: bool) -> str:
    spelled = ["$self", "/"] if method else []
    for parameter in op.caller_parameters(method=method):
        if parameter.keyword_only and not op.spread and "*" not in spelled:
            spelled.append("*")
        if parameter == op.spread:
            spelled.append(f"*{parameter.name}")
        elif parameter.default is NO_DEFAULT:
            spelled.append(parameter.name)
        else:
            default = parameter.python_default
            # `inspect` reads only literals here, and `inf` is a name.
            text = (
                repr(default).replace("inf", "1e999") if type(default) is float else repr(default)
            )
            spelled.append(f"{parameter.name}={text}")
    return f"({', '.join(spelled)})"


def documentation(name: str, operation: Operation) -> str:
    overloads, method, text = operation.overloads, operation.is_method, operation.description
    if method and overloads[0].is_property:
        return text
    if len(overloads) == 1:
        return f"{name}{python_signature(overloads[0], method=method)}\n--\n\n{text}"
    forms = "\n".join(
        name + python_signature(op, method=method).replace("$", "") for op in overloads
    )
    return f"{name}({'$self, /, ' * method}*args, **kwargs)\n--\n\n{forms}\n\n{text}"


def entry_call(op: Op) -> str:
    """The shared function that an entry point jumps to, with `{}` for its first arguments."""
    shape = [parameter.annotation for parameter in op.parameters] if op.is_pointwise else []
    table = f"pointwise_ops::{op.identifier}"
    if shape == ["Tensor"] and not op.mutates:
        return f"call_unary({{}}, {table})"
    if shape[1:] == ["Operand"] and shape[0] != "Mask" and op.accepts_tensor_and_number:
        return f"call_binary{'_in_place' * op.mutates}({{}}, {table})"
    return "call_operation({})"


class Bindings:
    def __init__(self, family: Family) -> None:
        self.lines: list[str] = []
        self.rows: list[str] = []
        self.choosers: set[str] = set()
        self.overloads: dict[Op, str] = {}
        for method in (False, True):
            for operation in family.operations(method=method):
                self.add_operation(operation)

    def chooser(self, op: Op) -> str:
        """The function that reports an elementwise operation's kernel. Its forms share one."""
        if not op.takes_destination:
            return "nullptr"
        name = f"choose_for_{op.identifier}"
        if name not in self.choosers:
            self.choosers.add(name)
            arguments = list(read_arguments(replace(op, implied_in_place=False)).values())
            call = call_with_destination(op, "Destination::report(chosen)", arguments)
            self.lines.append(
                f"void {name}(const Arguments& a, ChosenKernel& chosen) {{ {call}; }}"
            )
        return name

    def overload(self, op: Op) -> str:
        if op in self.overloads:
            return self.overloads[op]
        label, parameters = f"{op.identifier}_{len(self.overloads)}", op.python_parameters
        if op.fields:
            self.lines.append(f'NamedTupleType result_of_{label}("{op.name}", "{op.fields}");')
        named_tuple = f"result_of_{label}" if op.fields else None
        body = invocation(op, named_tuple)
        if op.takes_out and not op.takes_destination:
            self.lines.append(
                f"RL_NOINLINE PyObject* invoke_{label}_with_out(const Arguments& a) "
                f"{{ {invocation_with_out(op, named_tuple)} }}"
            )
            given = f"RL_UNLIKELY(a.has({len(parameters) - 1}))"
            body = f"if ({given}) return invoke_{label}_with_out(a); {body}"
        self.lines.append(
            f"PyObject* invoke_{label}([[maybe_unused]] const Arguments& a) "
            f"{{ {tensor_check(op)}{body} }}"
        )
        self.lines.append(
            f"Declaration declared_{label} = {declaration_row(op, self.chooser(op))};"
        )
        table = ", ".join(parameter_row(op, parameter) for parameter in parameters)
        if parameters:
            self.lines.append(f"Parameter parameters_of_{label}[] = {{{table}}};")
        positional = [parameter for parameter in parameters if not parameter.keyword_only]
        cells = [
            f"parameters_of_{label}" if parameters else "nullptr",
            len(parameters),
            len(positional),
            cpp_literal(op.spread is not None),
            bits([parameter.default is NO_DEFAULT for parameter in parameters]),
            f"invoke_{label}",
            f"&declared_{label}",
        ]
        self.overloads[op] = "{" + ", ".join(map(str, cells)) + "}"
        return self.overloads[op]

    def add_operation(self, operation: Operation) -> None:
        name, overloads, method = operation.name, operation.overloads, operation.is_method
        label, first = f"{'method' if method else 'function'}_{name}", overloads[0]
        table = ", ".join(self.overload(op) for op in overloads)
        call = entry_call(first).format(
            f"{'self' if method else 'nullptr'}, values, count, keywords, {label}"
        )
        self.lines += [
            f"const Overload overloads_of_{label}[] = {{{table}}};",
            f'Operation {label} = {{"{name}", {{overloads_of_{label}, {len(overloads)}}}}};',
            f"PyObject* enter_{label}([[maybe_unused]] PyObject* self, PyObject* const* values, "
            f"Py_ssize_t count, PyObject* keywords) {{ return {call}; }}",
        ]
        form = "kPublicFunction" if first.declaration.public else "kPrivateFunction"
        if method:
            form = "kProperty" if first.is_property else "kMethod"
            if first.is_property and first.declaration.assignable:
                form = "kAssignableProperty"
        for spelling in operation.spellings:
            text = cpp_literal(documentation(spelling, operation))
            self.rows.append(
                f'  {{&{label}, Binding::{form}, {{"{spelling}", as_method(enter_{label}), '
                f"METH_FASTCALL | METH_KEYWORDS, {text}}}}},"
            )
