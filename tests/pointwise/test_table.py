"""The checks that every entry of the table goes through."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.instruction_sets import every_narrower_set
from support.pointwise_table import DTYPES, ENTRIES, SHAPE, WIDEST, all_results, as_array

import rushlight

TOLERANCE = {
    rushlight.float16: 4e-3,
    rushlight.bfloat16: 3e-2,
    rushlight.float32: 2e-6,
    rushlight.complex64: 2e-6,
    rushlight.float64: 1e-13,
    rushlight.complex128: 1e-13,
}
every_entry = pytest.mark.parametrize("entry", ENTRIES, ids=str)
DIFFERENTIABLE = [
    pytest.param(entry, WIDEST[kind], id=f"{entry}-{kind}")
    for entry in ENTRIES
    for kind in "fc"
    if kind in entry.kinds and entry.slopes != ()
]


def assert_same(got, expected):
    assert got.dtype == expected.dtype
    np.testing.assert_array_equal(as_array(got), as_array(expected), strict=True)


@every_entry
def test_values_in_every_dtype(entry):
    for dtype in (dtype for kind in entry.kinds for dtype in DTYPES[kind]):
        inputs = entry.inputs(dtype)
        result = entry(*inputs)
        arrays = [as_array(x) for x in inputs]
        if result.dtype in TOLERANCE:
            expected = entry.reference(*(array * 1.0 for array in arrays))
            if result.dtype == rushlight.float16:
                expected = np.where(abs(expected) < 65520, expected, np.copysign(np.inf, expected))
            tolerance = TOLERANCE[result.dtype]
            np.testing.assert_allclose(
                as_array(result), expected, tolerance, tolerance, err_msg=dtype
            )
        else:
            expected = entry.reference(*arrays).astype(np.int64).astype(result.numpy().dtype)
            np.testing.assert_array_equal(result.numpy(), expected, err_msg=dtype)


def random_like(tensor, random):
    values = random.normal(size=tuple(tensor.shape))
    if tensor.is_complex():
        values = values + 1j * random.normal(size=values.shape)
    return rushlight.tensor(values)


def gradients(outputs, inputs, weights, **options):
    pairs = [(y, w) for y, w in zip(outputs, weights, strict=True) if y.requires_grad]
    found = [None] * len(inputs)
    if pairs:
        outputs, weights = zip(*pairs, strict=True)
        found = rushlight.autograd.grad(outputs, inputs, weights, allow_unused=True, **options)
    return [x * 0 if slope is None else slope for x, slope in zip(inputs, found, strict=True)]


def assert_gradients_match_differences(function, inputs):
    """Elements do not interact, so one step in all of them measures each one's slope."""
    random, step = np.random.default_rng(3), 1e-6
    inputs = [x.detach().requires_grad_() for x in inputs]
    outputs = function(*inputs)
    weights = [random_like(y, random) for y in outputs]
    for k, slope in enumerate(gradients(outputs, inputs, weights)):
        direction = random_like(slope, random)

        def weighted(distance, k=k, direction=direction):
            moved = [x + distance * direction if j == k else x for j, x in enumerate(inputs)]
            pairs = zip(function(*moved), weights, strict=True)
            return sum((as_array(y) * as_array(w).conj()).real for y, w in pairs)

        measured = (weighted(step) - weighted(-step)) / (2 * step)
        claimed = (as_array(slope) * as_array(direction).conj()).real
        np.testing.assert_allclose(claimed, measured, 1e-6, 1e-6, err_msg=f"argument {k}")


def differentiable_part(entry, dtype):
    """The entry as a function of the arguments that have a gradient, and those arguments."""
    inputs = dict(enumerate(entry.inputs(dtype)))
    places = entry.slopes or tuple(inputs)

    def function(*chosen):
        return [entry(*(inputs | dict(zip(places, chosen, strict=True))).values())]

    return function, [inputs[place].requires_grad_() for place in places]


@pytest.mark.parametrize(("entry", "dtype"), DIFFERENTIABLE)
def test_first_gradients(entry, dtype):
    assert_gradients_match_differences(*differentiable_part(entry, dtype))


@pytest.mark.parametrize(("entry", "dtype"), DIFFERENTIABLE)
def test_second_gradients(entry, dtype):
    function, inputs = differentiable_part(entry, dtype)
    weight = random_like(function(*inputs)[0], np.random.default_rng(5))

    def first(weight, *inputs, create_graph=True):
        return gradients(function(*inputs), inputs, [weight], create_graph=create_graph)

    fused = first(weight, *inputs, create_graph=False)
    for recorded, direct in zip(first(weight, *inputs), fused, strict=True):
        np.testing.assert_allclose(as_array(recorded), as_array(direct), 1e-13, 1e-14)
    assert_gradients_match_differences(first, [weight, *inputs])


def takes(entry, keyword):
    function = entry.function
    if inspect.isbuiltin(function):
        return f"{keyword}=" in f"{function.__text_signature__}{function.__doc__}"
    return (
        function.takes_out
        if keyword == "out"
        else keyword in inspect.signature(function).parameters
    )


def has_other_forms(entry):
    is_method = hasattr(rushlight.Tensor, entry.name.removeprefix("Tensor."))
    return is_method or takes(entry, "out") or takes(entry, "inplace")


@pytest.mark.parametrize("entry", [e for e in ENTRIES if has_other_forms(e)], ids=str)
def test_method_in_place_and_out_agree_with_function(entry):
    first, *others = entry.inputs(entry.main_dtype)
    expected = entry(first, *others)
    name, arguments = entry.name.removeprefix("Tensor."), (*others, *entry.extra)
    if hasattr(first, name):
        assert_same(getattr(first, name)(*arguments, **entry.keywords), expected)
    if hasattr(first, name + "_"):
        target = first.clone()
        assert getattr(target, name + "_")(*arguments, **entry.keywords) is target
        assert_same(target, expected.to(first.dtype))
    if takes(entry, "inplace"):
        target = first.clone()
        assert entry(target, *others, inplace=True) is target
        assert_same(target, expected)
    if takes(entry, "out"):
        for out in (expected.new_empty(0), expected.new_empty(SHAPE[::-1]).t()):
            assert entry(first, *others, out=out) is out
            assert_same(out, expected)


@pytest.mark.parametrize(
    "entry",
    [
        e
        for e in ENTRIES
        if "f" in e.kinds
        and not e.slopes
        and e.slopes != ()
        and hasattr(rushlight.Tensor, e.name + "_")
    ],
    ids=str,
)
def test_in_place_form_has_the_same_gradients(entry):
    inputs = [x.requires_grad_() for x in entry.inputs("float64")]
    weights = [rushlight.ones_like(inputs[0])]
    in_place = getattr(inputs[0].clone(), entry.name + "_")
    result = in_place(*inputs[1:], *entry.extra, **entry.keywords)
    expected = gradients([entry(*inputs)], inputs, weights)
    for got, wanted in zip(gradients([result], inputs, weights), expected, strict=True):
        assert_same(got, wanted)


LAYOUTS = {
    "transposed": lambda x, k: x.t(),
    "stepped": lambda x, k: x[:, 1::2],
    "mixed": lambda x, k: x.t().contiguous().t() if k % 2 else x,
    "broadcast": lambda x, k: x[:1] if k % 2 else x[:, :1],
    "expanded": lambda x, k: x[k].expand(SHAPE),
    "scalar": lambda x, k: x[1, 2] if k else x,
    "empty": lambda x, k: x[:0],
}


@every_entry
def test_any_layout_agrees_with_contiguous(entry):
    inputs = entry.inputs("float32" if "f" in entry.kinds else "int32")
    for arrange in LAYOUTS.values():
        arranged = [arrange(x, k) for k, x in enumerate(inputs)]
        shape = np.broadcast_shapes(*(tuple(x.shape) for x in arranged))
        assert_same(entry(*arranged), entry(*(x.expand(shape).contiguous() for x in arranged)))


@every_entry
def test_meta_tensors_get_the_same_shape_and_dtype(entry):
    inputs = entry.inputs(entry.main_dtype)
    result, expected = entry(*(x.to("meta") for x in inputs)), entry(*inputs)
    assert (result.is_meta, result.shape, result.dtype) == (True, expected.shape, expected.dtype)


@every_narrower_set
def test_other_instruction_sets_agree(instruction_set, tmp_path):
    code = "import sys, numpy, support.pointwise_table as t;"
    code += "numpy.savez(sys.argv[1], **t.all_results())"
    path = os.pathsep.join([str(Path(__file__).parent.parent), *sys.path])
    environment = os.environ | {"RUSHLIGHT_ISA": instruction_set, "PYTHONPATH": path}
    subprocess.run([sys.executable, "-c", code, tmp_path / "r.npz"], env=environment, check=True)
    theirs = np.load(tmp_path / "r.npz")
    for name, result in all_results().items():
        tolerance = 2e-6 if name.endswith("float32") else 1e-14
        np.testing.assert_allclose(theirs[name], result, tolerance, tolerance, err_msg=name)
