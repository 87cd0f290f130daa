"""Operations on each element. Most come from the table that checks their values."""

from support.pointwise_table import ENTRIES

import rushlight as torch

from .sample import alone, call, every_form, methods, private
from .values import (
    COMPLEX,
    MATRIX,
    NUMBER,
    VECTOR,
    chance,
    constant,
    integers,
    mask,
    positive,
    real,
    with_nan,
)

SHAPE = (3, 4)
POSITIVE, CHANCE, MASK = positive(*SHAPE), chance(*SHAPE), mask(*SHAPE)
BITS = integers(*SHAPE, high=8)


def _argument(entry, place, shape):
    domain = entry.domains[place]
    if isinstance(domain, range):
        return integers(*shape, low=domain.start, high=domain.stop)
    if "f" not in entry.kinds:
        return integers(*shape, low=domain[0], high=domain[1])
    values = real(*shape, low=domain[0], high=domain[1])
    return values if entry.slopes is None or place in entry.slopes else constant(values)


def _from_entry(entry):
    count = len(entry.domains)
    shapes = [[SHAPE] * count] + [[SHAPE, (4,), (3, 1)][:count]] * (count > 1)
    calls = [
        call(*(_argument(entry, *each) for each in enumerate(own)), *entry.extra, **entry.keywords)
        for own in shapes
    ]
    # In place, `float_power` takes only float64.
    forms = alone if entry.name.startswith(("Tensor.", "float_power")) else every_form
    return forms(entry.name, *calls, differentiable="f" in entry.kinds and entry.slopes != ())


# fmt: off
TABLE = [
    *map(_from_entry, ENTRIES),
    # With numbers for operands.
    every_form("add sub mul div true_divide rsub floor_divide remainder fmod copysign",
               call(MATRIX, 1.5)),
    every_form("eq ne lt le gt ge", call(MATRIX, 0.5), differentiable=False),
    every_form("bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift",
               call(BITS, 3), differentiable=False),
    every_form("mul", call(MATRIX, NUMBER), call(COMPLEX, COMPLEX)),
    every_form("lerp", call(MATRIX, VECTOR, 0.25)),
    every_form("clamp", call(MATRIX, min=-0.5), call(MATRIX, max=VECTOR)),
    every_form("nan_to_num", call(with_nan(*SHAPE), 1.0)),
    alone("pow float_power", call(1.5, MATRIX)),
    every_form("float_power", call(POSITIVE.then(torch.Tensor.double), VECTOR)),
    alone("xlogy", call(1.5, POSITIVE), call(MATRIX, 1.5)),
    alone("abs angle", call(COMPLEX)),

    every_form("positive", call(MATRIX)),
    every_form("conj_physical", call(MATRIX), call(COMPLEX)),
    alone("where", call(MASK, MATRIX, MATRIX), call(mask(4), MATRIX, 0.5),
          call(MASK, NUMBER, VECTOR)),
    methods("where", call(MATRIX, MASK, VECTOR)),
    every_form("masked_fill", call(MATRIX, MASK, 0.5), call(MATRIX, mask(4), NUMBER)),
    alone("fill", call(MATRIX, 0.5)),
    every_form("nextafter", call(MATRIX, VECTOR), differentiable=False),
    every_form("frexp", call(MATRIX)),
    alone("complex", call(MATRIX, MATRIX), call(MATRIX, VECTOR)),
    alone("polar", call(POSITIVE, MATRIX)),
    alone("polygamma", call(1, POSITIVE)),
    methods("polygamma_", call(POSITIVE, 1)),
    every_form("allclose equal", call(MATRIX, MATRIX), reads_data=True, differentiable=False),

    every_form("selu celu", call(MATRIX)),
    every_form("threshold", call(MATRIX, 0.5, 3.0)),
    every_form("rrelu", call(MATRIX)),
    every_form("prelu", call(MATRIX, real(1)), call(MATRIX, VECTOR)),
    alone("relu relu6 leaky_relu elu selu celu silu mish hardtanh hardsigmoid hardswish",
          call(MATRIX, inplace=True), within="nn.functional.", in_place=True),
    alone("nn.functional.hardtanh_", call(MATRIX, -0.5, 0.5)),
    every_form("silu mish elu leaky_relu hardtanh hardsigmoid hardswish softshrink", call(MATRIX),
               within="_C."),

    every_form("_C._prelu", call(MATRIX, VECTOR)),
    every_form("_C._threshold", call(MATRIX, 0.5, 3.0)),
    every_form("_C._logit", call(CHANCE)),
    every_form("_C._polygamma", call(POSITIVE, 2)),
    every_form("_C._angle_of_real", call(MATRIX)),
    every_form("_C._heaviside", call(MATRIX, MATRIX)),
    every_form("_C._binary_exponent", call(MATRIX), differentiable=False),
    every_form("_C._mantissa", call(MATRIX)),
    every_form("_C._ldexp", call(MATRIX, constant(MATRIX.then(torch.round)))),
    every_form("_C._orthogonal_polynomial", call(CHANCE, BITS, 0), differentiable=False),
    private("_complex", call(MATRIX, MATRIX)),
    private("_softsign _tanhshrink", call(MATRIX)),
    private("_between", call(MATRIX, VECTOR, CHANCE)),
    private("_quotient_or_zero _share", call(MATRIX, POSITIVE)),
    private("_rounded_abs", call(MATRIX, 0.5, 2.0)),
    private("_binary_loss", call(CHANCE, CHANCE, 1e-30)),
    private("_logistic_loss", call(MATRIX, CHANCE)),
]
# fmt: on
