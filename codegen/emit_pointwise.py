"""A family's pointwise operations: their functors, and the tables that describe them."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from typing import Any

from .model import Family, Op, cpp_literal, symbols, trace

# In the order of kKernelTypes. Bools are computed as bytes.
KERNEL_TYPES = [
    ("boolean", "uint8_t"), ("integer", "int32_t"), ("integer", "int64_t"), ("floating", "float"),
    ("floating", "double"), ("complex", "Complex<float>"), ("complex", "Complex<double>"),
]  # fmt: skip
# What csrc/simd/complex_vec.h has.
COMPLEX_ARITHMETIC = {"add", "sub", "mul", "neg", "multiply_add", "conjugated"}
# The functions of csrc/simd that sum a series on whole vectors.
SERIES = {
    "exp", "exp2", "expm1", "log", "log2", "log1p", "sigmoid", "tanh", "sinh", "cosh", "asinh",
    "acosh", "atanh", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "erf", "erfc", "erfcx",
    "erfinv", "ndtr", "ndtri", "quick_ndtr", "power", "lgamma", "digamma", "trigamma", "i0", "i0e",
    "i1", "i1e", "log10",
}  # fmt: skip


def specialise(node: Any, category: str) -> Any:
    """The expression for one category of dtype."""
    if node.kind == "pick":
        return specialise(node.arguments[symbols.CATEGORIES.index(category)], category)
    if node.kind == "conjugate" and category != "complex":
        return specialise(node.arguments[0], category)
    arguments = tuple(specialise(argument, category) for argument in node.arguments)
    return symbols.Expression(node.kind, node.name, arguments)


def expand(node: Any, known: dict[str, Op], inputs: dict[str, Any]) -> Any:
    """The expression with `inputs` filled in, and each declared operation as its formula."""
    if node.kind == "input":
        return inputs.get(node.name, node)
    arguments = tuple(expand(argument, known, inputs) for argument in node.arguments)
    if node.kind != "declared":
        return symbols.Expression(node.kind, node.name, arguments)
    called = known[node.name]
    names = [parameter.name for parameter in called.parameters]
    formula = trace(called.declaration.definition)
    return expand(formula, known, dict(zip(names, arguments, strict=True)))


def spell(node: Any, values: dict[Any, str], statements: list[str]) -> str:
    """The C++ for a node, after adding the statements that compute whatever is not in `values`."""
    if node.kind == "constant":
        return f"V({cpp_number(node.name)})"
    if node in values:
        return values[node]
    if node.kind == "seldom":
        condition, usual = (spell(part, values, statements) for part in node.arguments[::2])
        inner: list[str] = []
        rare = spell(node.arguments[1], dict(values), inner)
        body = f"[&]() __attribute__((always_inline)) {{\n{''.join(inner)}    return {rare}; }}"
        call = f"seldom({condition}, {body}, {usual})"
    else:
        arguments = [spell(argument, values, statements) for argument in node.arguments]
        call = f"{node.name}({', '.join(arguments)})"
    values[node] = f"t{len(values)}"
    statements.append(f"    const auto {values[node]} = simd::{call};\n")
    return values[node]


@cache
def always_read(node: Any) -> frozenset[str]:
    """The inputs that are read outside the rare branches of `seldom`."""
    if node.kind == "input":
        return frozenset([node.name])
    parts = node.arguments[::2] if node.kind == "seldom" else node.arguments
    return frozenset().union(*map(always_read, parts))


def cpp_number(text: str) -> str:
    return text if text.lstrip("-").isdigit() else cpp_literal(float(text))


def bits(flags: list[bool]) -> int:
    return sum(flag << index for index, flag in enumerate(flags))


@dataclass
class Kernel:
    """One row of a family's kernel table."""

    variable: str  # the PointwiseOp that it is installed in
    expression: Any
    inputs: list[str]
    conditions: int
    categories: tuple[str, ...]

    def functor(self, category: str) -> str:
        expression = specialise(self.expression, category)
        seldom_read = expression.inputs() - always_read(expression)
        values = {
            symbols.Expression("input", name): f"x{index}{'()' * (name in seldom_read)}"
            for index, name in enumerate(self.inputs)
        }
        parameters = ", ".join(f"[[maybe_unused]] auto x{index}" for index in range(len(values)))
        steps: list[str] = []
        result = spell(expression, values, steps)
        return (
            f"  static constexpr int kArity = {len(self.inputs)}, "
            f"kConditions = {self.conditions}, "
            f"kSeldomRead = {bits([name in seldom_read for name in self.inputs])};\n"
            f"  template <class V> static auto apply({parameters}) {{\n"
            f"{''.join(steps)}    return {result};\n  }}"
        )

    def loop(self, category: str) -> str:
        nodes = specialise(self.expression, category).walk()
        if any(node.kind == "lanewise" for node in nodes):
            return "kScalarLoop"
        calls = [node.name for node in nodes if node.arguments]
        if category == "complex":
            is_polynomial = COMPLEX_ARITHMETIC.issuperset(calls) and not self.conditions
            return "kComplexLoop" if is_polynomial else "kScalarLoop"
        is_brief = len(calls) <= {"floating": 7, "integer": 1}.get(category, -1)
        is_brief &= symbols.SINGLE_INSTRUCTIONS.issuperset(calls)
        return "kBriefLoop" if is_brief else "kVectorLoop"

    def is_long(self, category: str) -> bool:
        """Whether arithmetic bounds the loop, not memory, so that wider vectors pay."""
        nodes = specialise(self.expression, category).walk()
        is_vectorised = category == "floating" and self.loop(category) == "kVectorLoop"
        return is_vectorised and any(node.name in SERIES for node in nodes if node.arguments)


@dataclass
class PointwiseFamily:
    family: Family
    known: dict[str, Op]  # every pointwise operation, by identifier
    kernels: list[Kernel] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    headers: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        for op in self.family.ops:
            if op.is_pointwise:
                self.add_op(op)

    def add_op(self, op: Op) -> None:
        declaration, inputs = op.declaration, [parameter.name for parameter in op.parameters]
        conditions = bits([parameter.annotation == "Mask" for parameter in op.parameters])
        numbers = bits([parameter.annotation == "Scalar" for parameter in op.parameters])
        held = {
            "IntegersToFloat": declaration.integers_to_float,
            "ReturnsBool": declaration.returns_bool,
            "ReturnsReal": declaration.returns_real,
            "RefusesBools": declaration.refuses_bools,
            "RoundsNumbers": declaration.rounds_numbers,
            "HasFallback": declaration.fallbacks,
        }
        rules = " | ".join(f"PointwiseOp::k{name}" for name, holds in held.items() if holds) or 0
        variable, derivatives = f"pointwise_ops::{op.identifier}", "nullptr"
        formula = expand(trace(declaration.definition), self.known, {})
        self.kernels.append(Kernel(variable, formula, inputs, conditions, declaration.categories))
        if not declaration.returns_bool and {"floating", "complex"} & set(declaration.categories):
            derivatives = f"derivatives_of_{op.identifier}"
            entries = ", ".join(self.derivative(op, name) for name in inputs)
            self.tables.append(f"static const Derivative {derivatives}[] = {{{entries}}};")
        self.tables.append(
            f'PointwiseOp {variable} = {{"{op.name}", "{op.node_name}", {len(inputs)}, {rules}, '
            f"{conditions}, {numbers}, {derivatives}}};"
        )

    def derivative(self, op: Op, name: str) -> str:
        expression = op.derivatives.get(name)
        if expression is None:
            return "{}"
        if not expression.arguments:
            kind = {"grad": "kIdentity", "0": "kZero", "None": "kUnconnected"}[expression.name]
            return f"{{Derivative::{kind}}}"
        variable, fallback = f"slope_of_{op.identifier}_by_{name}", "nullptr"
        if rule := op.declaration.fallbacks.get(name):
            entry = self.formula(op, f"spare_{variable}", trace(rule), "nullptr")
            self.tables.append(f"static const Derivative fallback_{variable} = {entry};")
            fallback = f"&fallback_{variable}"
        return self.formula(op, variable, expression, fallback)

    def formula(self, op: Op, variable: str, expression: Any, fallback: str) -> str:
        used = [parameter for parameter in op.parameters if parameter.name in expression.inputs()]
        needs_result = "result" in expression.inputs()
        sources = ["grad", *(parameter.name for parameter in used), *["result"] * needs_result]
        uses = str(bits([parameter in used for parameter in op.parameters]))
        uses += " | 1 << Derivative::kResult" * needs_result
        conditions = bits([False, *(parameter.annotation == "Mask" for parameter in used)])
        categories = tuple(
            kind for kind in ("floating", "complex") if kind in op.declaration.categories
        )
        fused = expand(expression, self.known, {})
        self.kernels.append(Kernel(variable, fused, sources, conditions, categories))
        rules = "PointwiseOp::kRoundsNumbers" if op.declaration.slopes_round_numbers else 0
        self.tables.append(
            f"static PointwiseOp {variable} = "
            f'{{"{op.node_name}", "", {len(sources)}, {rules}, {conditions}, 0, nullptr}};'
        )
        lists = [
            self.steps(f"{variable}_{kind}", specialise(expression, kind), sources)
            for kind in categories
        ]
        return f"{{Derivative::kFormula, {uses}, &{variable}, {lists[0]}, {lists[-1]}, {fallback}}}"

    def steps(self, variable: str, expression: Any, sources: list[str]) -> str:
        numbers = {symbols.Expression("input", name): index for index, name in enumerate(sources)}
        if expression.kind == "input":
            expression = symbols.expression_of(symbols.Symbol(expression) * 1)
        steps = []
        for node in (node for node in expression.walk() if node.kind != "input"):
            numbers[node] = len(numbers)
            if node.kind == "constant":
                steps.append(f"{{nullptr, {cpp_literal(float(node.name))}, {{}}}}")
                continue
            called = self.known.get(node.name)
            if called is None or len(called.parameters) != len(node.arguments):
                raise TypeError(
                    f"{variable} calls {node.name}, which is no pointwise operation of that arity"
                )
            self.headers.add(f"generated/ops/{called.family}.h")
            arguments = ", ".join(str(numbers[argument]) for argument in node.arguments)
            steps.append(f"{{&pointwise_ops::{node.name}, 0, {{{arguments}}}}}")
        self.tables.append(f"static const DerivativeStep {variable}[] = {{{', '.join(steps)}}};")
        return f"{{{variable}, {len(steps)}}}"

    @property
    def table(self) -> str:
        return f"{self.family.name}_kernels"

    def emit_kernels(self) -> str:
        """The file that is compiled once for each instruction set."""
        wide = self.kernel_table(is_wide=True) if self.family.has_wide_kernels else ""
        return f"#ifdef __AVX512F__\n{wide}\n#else\n{self.kernel_table(is_wide=False)}\n#endif"

    def kernel_table(self, *, is_wide: bool) -> str:
        functors: dict[str, str] = {}
        rows = []
        for kernel in self.kernels:
            cells = []
            for category, element in KERNEL_TYPES:
                if category not in kernel.categories or (is_wide and not kernel.is_long(category)):
                    cells.append("nullptr")
                    continue
                functor = functors.setdefault(kernel.functor(category), f"Functor{len(functors)}")
                cells.append(f"{kernel.loop(category)}<{element}, {functor}>")
            rows.append(f"  {{{', '.join(cells)}}},  // {kernel.variable}")
        return "\n".join([
            '#include "kernels/pointwise_loop.h"',
            *(f'#include "{header}"' for header in self.family.kernel_headers),
            "namespace rushlight::kernels::RL_ISA {", "namespace {",
            *(f"struct {name} {{\n{body}\n}};" for body, name in functors.items()),
            "}", f"extern const PointwiseKernels {self.table}[] = {{", *rows, "};", "}",
        ])  # fmt: skip

    def declarations(self) -> list[str]:
        if not self.kernels:
            return []
        table = f"extern const PointwiseKernels {self.table}[];"
        sets = ["baseline", "avx2", *["avx512"] * self.family.has_wide_kernels]
        return [f"namespace kernels::{name} {{ {table} }}" for name in sets] + self.tables

    def installation(self) -> list[str]:
        if not self.kernels:
            return []
        ops = ", ".join(f"&{kernel.variable}" for kernel in self.kernels)
        chosen = f"RL_FOR_INSTRUCTION_SET({self.table})"
        lines = [
            "  using namespace kernels;",
            f"  install_kernels({{{ops}}}, baseline::{self.table}, {chosen});",
        ]
        if self.family.has_wide_kernels:
            widest = f"RL_FOR_WIDEST_SET({self.table})"
            lines.append(f"  install_kernels({{{ops}}}, nullptr, {widest});")
        return lines
