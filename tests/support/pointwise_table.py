"""An entry for each pointwise operation: how to call it, its reference, and its domain."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
from scipy import special

import rushlight

ANY, POSITIVE, UNIT, CHANCE = (-4, 4), (0.2, 6), (-0.95, 0.95), (0.03, 0.97)
DEGREE = range(12)
SHAPE = (3, 7)
WIDEST = {"b": "bool", "i": "int64", "f": "float64", "c": "complex128"}
DTYPES = {
    "b": ["bool"],
    "i": ["uint8", "int8", "int16", "int32", "int64"],
    "f": ["float16", "bfloat16", "float32", "float64"],
    "c": ["complex64", "complex128"],
}


@dataclass
class Entry:
    name: str  # under `rushlight`
    reference: Callable
    domains: tuple = (ANY,)  # an interval for each tensor argument, or a range of whole numbers
    kinds: str = "f"  # of dtype, as keys of DTYPES
    extra: tuple = ()  # the arguments after the tensors
    keywords: dict = field(default_factory=dict)
    slopes: tuple | None = None  # the arguments that have a gradient, if not all

    def __str__(self):
        return "-".join([self.name, *map(str, (*self.extra, *self.keywords.values()))])

    @property
    def function(self):
        return reduce(getattr, self.name.split("."), rushlight)

    @property
    def main_dtype(self):
        return WIDEST["f" if "f" in self.kinds else "i"]

    def __call__(self, *tensors, **keywords):
        return self.function(*tensors, *self.extra, **self.keywords, **keywords)

    def inputs(self, dtype, shape=SHAPE):
        random = np.random.default_rng(7)
        arrays = [_draw(random, domain, dtype, shape) for domain in self.domains]
        return [rushlight.tensor(array).to(getattr(rushlight, dtype)) for array in arrays]


def _draw(random, domain, dtype, shape):
    if dtype == "bool":
        return random.random(shape) < 0.5
    if isinstance(domain, range):
        return random.choice(domain, shape)
    if "int" in dtype:
        low = max(domain[0], 0) if dtype == "uint8" else domain[0]
        return random.integers(np.ceil(low), domain[1], shape, endpoint=True)
    real = random.uniform(*domain, shape)
    return real + 1j * random.uniform(-1, 1, shape) if "complex" in dtype else real


def as_array(tensor):
    """In the widest dtype of its kind."""
    tensor = tensor.detach()
    if tensor.is_complex():
        return tensor.cdouble().resolve_conj().numpy()
    return (tensor.double() if tensor.is_floating_point() else tensor.long()).numpy()


def softplus(x):
    return np.logaddexp(0, x)


def elu(x, alpha=1.0, rate=1.0):
    return np.where(x > 0, x, alpha * np.expm1(rate * x))


def truncated_quotient(a, b):
    return np.trunc(a / b)


def by_degree(function):
    return lambda x, n: function(n.astype(int), x)


def chebyshev_v(x, n):
    return np.cos((n + 0.5) * np.arccos(x)) / np.cos(np.arccos(x) / 2)


def chebyshev_w(x, n):
    return np.sin((n + 0.5) * np.arccos(x)) / np.sin(np.arccos(x) / 2)


def estimated_gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


PAIR, DIVISION, TRIPLE = (ANY, ANY), ((-20, 20), POSITIVE), (ANY, ANY, POSITIVE)
F = "nn.functional."
CHEBYSHEV = {
    "t": by_degree(special.eval_chebyt),
    "u": by_degree(special.eval_chebyu),
    "v": chebyshev_v,
    "w": chebyshev_w,
}

ENTRIES = [
    Entry("add", np.add, PAIR, "ifc"),
    Entry("add", lambda a, b: a + 3 * b, PAIR, "ifc", keywords={"alpha": 3}),
    Entry("sub", np.subtract, PAIR, "ifc"),
    Entry("sub", lambda a, b: a - 3 * b, PAIR, "ifc", keywords={"alpha": 3}),
    Entry("rsub", lambda a, b: b - 3 * a, PAIR, "ifc", keywords={"alpha": 3}),
    Entry("mul", np.multiply, PAIR, "bifc"),
    Entry("div", np.divide, DIVISION, "ifc"),
    Entry("div", truncated_quotient, DIVISION, "if", keywords={"rounding_mode": "trunc"}),
    Entry("div", np.floor_divide, DIVISION, "if", keywords={"rounding_mode": "floor"}),
    Entry("true_divide", np.divide, DIVISION, "ifc"),
    Entry("floor_divide", np.floor_divide, DIVISION, "if"),
    Entry("remainder", np.remainder, DIVISION, "if"),
    Entry("fmod", np.fmod, DIVISION, "if"),
    Entry("neg", np.negative, kinds="ifc"),
    Entry("abs", np.abs, kinds="ifc"),
    Entry("sign", np.sign, kinds="bif"),
    Entry("sgn", np.sign, kinds="bifc"),
    Entry("square", np.square, kinds="bifc"),
    Entry("pow", np.power, ((0.5, 3), (0, 3)), "ifc"),
    *(
        Entry("pow", lambda x, n=n: x ** float(n), (POSITIVE,), "fc", (n,))
        for n in (0, 1, 2, 3, 4, 0.5, -0.5, -1, -2, 2.5)
    ),
    Entry("float_power", np.float_power, (POSITIVE, ANY), "ifc"),
    Entry("addcmul", lambda a, b, c: a + 2 * b * c, TRIPLE, "ifc", keywords={"value": 2}),
    Entry("addcdiv", lambda a, b, c: a + 2 * b / c, TRIPLE, "fc", keywords={"value": 2}),
    Entry("lerp", lambda a, b, w: a + w * (b - a), (ANY, ANY, CHANCE), "fc"),
    Entry("reciprocal", lambda x: 1 / x, (POSITIVE,), "ifc"),
    Entry("rsqrt", lambda x: 1 / np.sqrt(x), (POSITIVE,), "ifc"),
    Entry("sigmoid", lambda x: 1 / (1 + np.exp(-x)), kinds="ifc"),
    *(
        Entry(name, getattr(np, name), kinds="ifc")
        for name in ["exp", "exp2", "expm1", "sin", "cos", "sinh", "cosh", "tanh", "sinc", "angle"]
    ),
    *(
        Entry(name, getattr(np, name), (POSITIVE,), "ifc")
        for name in ["sqrt", "log", "log2", "log10", "log1p"]
    ),
    *(
        Entry(name, getattr(np, name), (UNIT,), "fc")
        for name in ["tan", "asin", "acos", "atan", "asinh", "atanh"]
    ),
    Entry("acosh", np.acosh, ((1.2, 6),), "ifc"),
    *(Entry(name, getattr(np, name), kinds="if") for name in ["floor", "ceil", "trunc", "round"]),
    *(Entry(name, getattr(np, name), kinds="if") for name in ["deg2rad", "rad2deg"]),
    Entry("round", lambda x: np.round(x, 1), keywords={"decimals": 1}),
    Entry("round", lambda x: np.round(x, -1), ((-90, 90),), keywords={"decimals": -1}),
    Entry("frac", lambda x: np.modf(x)[0]),
    *(
        Entry(name, getattr(np, name), PAIR, "bif")
        for name in ["maximum", "minimum", "fmax", "fmin"]
    ),
    *(Entry(name, getattr(np, name), PAIR) for name in ["hypot", "logaddexp", "logaddexp2"]),
    *(Entry(name, getattr(np, name), PAIR, "if") for name in ["atan2", "copysign"]),
    Entry("heaviside", np.heaviside, PAIR, "bif"),
    Entry("clamp", np.clip, TRIPLE, "if"),
    Entry("clamp", lambda x: np.clip(x, 1, 3), kinds="if", extra=(1, 3)),
    Entry("clamp_min", np.maximum, PAIR, "if"),
    Entry("clamp_max", np.minimum, PAIR, "if"),
    Entry("nan_to_num", np.nan_to_num, kinds="bifc"),
    Entry("ldexp", lambda x, n: x * 2.0**n, PAIR, "ifc"),
    *(
        Entry(name, getattr(np, name), kinds="bifc", slopes=())
        for name in ["isnan", "isinf", "isfinite", "isreal", "logical_not"]
    ),
    *(
        Entry(name, getattr(np, name), kinds="bif", slopes=())
        for name in ["isposinf", "isneginf", "signbit"]
    ),
    *(
        Entry(name, getattr(np, name), PAIR, "bifc", slopes=())
        for name in ["logical_and", "logical_or", "logical_xor", "not_equal"]
    ),
    *(
        Entry(name, getattr(np, name), PAIR, "bif", slopes=())
        for name in ["less", "less_equal", "greater", "greater_equal"]
    ),
    Entry("eq", np.equal, PAIR, "bifc", slopes=()),
    Entry("isclose", lambda a, b: np.isclose(a, b, 0.5, 1), PAIR, "ifc", (0.5, 1), slopes=()),
    *(Entry(f"bitwise_{x}", getattr(np, f"bitwise_{x}"), PAIR, "bi") for x in ["and", "or", "xor"]),
    Entry("bitwise_not", np.invert, kinds="i"),
    Entry("bitwise_left_shift", np.left_shift, ((-99, 99), range(8)), "i"),
    Entry("bitwise_right_shift", np.right_shift, ((-99, 99), range(8)), "i"),
    Entry("gcd", np.gcd, ((-99, 99), (-99, 99)), "i"),
    Entry("lcm", np.lcm, ((-11, 11), (-11, 11)), "i"),
    *(
        Entry(f"special.{name}", getattr(special, name), kinds="if")
        for name in ["erfcx", "ndtr", "log_ndtr", "i0e", "i1", "i1e"]
    ),
    *(Entry(name, getattr(special, name), kinds="if") for name in ["erf", "erfc", "i0"]),
    Entry("erfinv", special.erfinv, (UNIT,)),
    Entry("special.ndtri", special.ndtri, (CHANCE,)),
    Entry("logit", special.logit, (CHANCE,)),
    Entry("logit", lambda x: special.logit(np.clip(x, 0.2, 0.8)), (CHANCE,), extra=(0.2,)),
    Entry("special.entr", special.entr, (POSITIVE,), "if"),
    Entry("xlogy", special.xlogy, (ANY, POSITIVE), "if"),
    Entry("special.xlog1py", special.xlog1py, (ANY, POSITIVE), "if"),
    Entry("lgamma", special.gammaln, (POSITIVE,), "if"),
    Entry("digamma", special.digamma, (POSITIVE,), "if"),
    Entry("Tensor.polygamma", lambda x: special.polygamma(2, x), (POSITIVE,), "if", (2,)),
    Entry("mvlgamma", lambda x: special.multigammaln(x, 3), ((1.2, 6),), "if", (3,)),
    Entry("special.zeta", special.zeta, ((1.5, 4), POSITIVE), "if", slopes=(1,)),
    Entry("igamma", special.gammainc, (POSITIVE, POSITIVE), slopes=(1,)),
    Entry("igammac", special.gammaincc, (POSITIVE, POSITIVE), slopes=(1,)),
    *(
        Entry(f"special.{name}", reference, (POSITIVE,), "if", slopes=())
        for name, reference in {
            "airy_ai": lambda x: np.sqrt(x / 3) / np.pi * special.kv(1 / 3, 2 / 3 * x**1.5),
            "bessel_j0": lambda x: special.jv(0, x),
            "bessel_j1": lambda x: special.jv(1, x),
            "bessel_y0": lambda x: special.yv(0, x),
            "bessel_y1": lambda x: special.yv(1, x),
            "modified_bessel_i0": lambda x: special.iv(0, x),
            "modified_bessel_i1": lambda x: special.iv(1, x),
            "modified_bessel_k0": lambda x: special.kv(0, x),
            "modified_bessel_k1": lambda x: special.kv(1, x),
            "scaled_modified_bessel_k0": lambda x: special.kve(0, x),
            "scaled_modified_bessel_k1": lambda x: special.kve(1, x),
            "spherical_bessel_j0": lambda x: special.spherical_jn(0, x),
        }.items()
    ),
    *(
        Entry(f"special.{name}", reference, (UNIT, DEGREE), slopes=())
        for name, reference in {
            **{f"chebyshev_polynomial_{kind}": value for kind, value in CHEBYSHEV.items()},
            "hermite_polynomial_h": by_degree(special.eval_hermite),
            "hermite_polynomial_he": by_degree(special.eval_hermitenorm),
            "laguerre_polynomial_l": by_degree(special.eval_laguerre),
            "legendre_polynomial_p": by_degree(special.eval_legendre),
        }.items()
    ),
    *(
        Entry(
            f"special.shifted_chebyshev_polynomial_{kind}",
            lambda x, n, unshifted=unshifted: unshifted(2 * x - 1, n),
            (CHANCE, DEGREE),
            slopes=(),
        )
        for kind, unshifted in CHEBYSHEV.items()
    ),
    Entry("relu", lambda x: np.maximum(x, 0), kinds="if"),
    Entry(F + "relu", lambda x: np.maximum(x, 0), kinds="if"),
    Entry(F + "relu6", lambda x: np.clip(x, 0, 6), ((-4, 9),), "if"),
    Entry(F + "leaky_relu", lambda x: np.maximum(x, 0.2 * x), extra=(0.2,)),
    Entry(F + "rrelu", lambda x: np.maximum(x, 0.3 * x), extra=(0.2, 0.4)),
    Entry(F + "elu", lambda x: elu(x, 0.7), extra=(0.7,)),
    Entry(F + "celu", lambda x: elu(x, 0.5, 2), extra=(0.5,)),
    Entry(F + "selu", lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772)),
    Entry(F + "gelu", lambda x: x * special.ndtr(x)),
    Entry(F + "gelu", estimated_gelu, keywords={"approximate": "tanh"}),
    Entry(F + "silu", lambda x: x / (1 + np.exp(-x)), kinds="fc"),
    Entry(F + "mish", lambda x: x * np.tanh(softplus(x))),
    Entry(F + "softplus", softplus),
    Entry(F + "softplus", lambda x: np.where(x > 1.5, x, softplus(2 * x) / 2), extra=(2, 3)),
    Entry(F + "logsigmoid", special.log_expit),
    Entry(F + "softsign", lambda x: x / (1 + abs(x)), kinds="ifc"),
    Entry(F + "tanhshrink", lambda x: x - np.tanh(x), kinds="ifc"),
    Entry(F + "threshold", lambda x: np.where(x > 1, x, 9), kinds="if", extra=(1, 9)),
    Entry(F + "hardtanh", lambda x: np.clip(x, 0, 2), kinds="if", extra=(0.0, 2.0)),
    Entry(F + "hardsigmoid", lambda x: np.clip(x / 6 + 0.5, 0, 1)),
    Entry(F + "hardswish", lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    Entry(F + "hardshrink", lambda x: x * (abs(x) > 1.5), extra=(1.5,)),
    Entry(F + "softshrink", lambda x: x - np.clip(x, -1.5, 1.5), extra=(1.5,)),
]


def all_results():
    """Every entry's result in float32 and float64, or in int64, for comparing processes."""
    return {
        f"{entry}-{dtype}": as_array(entry(*entry.inputs(dtype)))
        for entry in ENTRIES
        for dtype in (["float32", "float64"] if "f" in entry.kinds else ["int64"])
    }
