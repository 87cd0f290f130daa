"""The top-level operations over sequences, bags and segments, against PyTorch."""

import numpy as np
import pytest

import rushlight as rl

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}


def agree(compute):
    """Compare `compute(library, draw)` and its gradients, where `draw` gives float64 leaves."""

    def run(library):
        generator, leaves = np.random.default_rng(0), []

        def draw(*shape):
            leaves.append(library.tensor(generator.normal(size=shape), requires_grad=True))
            return leaves[-1]

        results = compute(library, draw)
        results = results if isinstance(results, tuple) else (results,)
        results[0].sum().backward()
        return [x.detach().numpy() for x in (*results, *(leaf.grad for leaf in leaves))]

    for ours, theirs in zip(run(rl), run(pytest.importorskip("torch")), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize("biases", [0, 1, 2])
@pytest.mark.parametrize("name", GATES)
def test_cells(name, biases):
    def compute(library, draw):
        width = 4 * GATES[name]
        hx = (draw(2, 4), draw(2, 4)) if name == "lstm" else draw(2, 4)
        weights = [draw(width, 3), draw(width, 4), *(draw(width) for _ in range(biases))]
        return getattr(library, f"{name}_cell")(draw(2, 3), hx, *weights)

    agree(compute)


@pytest.mark.parametrize("layout", ["steps first", "batch first", "packed"])
@pytest.mark.parametrize("biases", [False, True])
@pytest.mark.parametrize(("name", "size"), [*((name, 4) for name in GATES), ("lstm", 2)])
def test_layers(name, size, biases, layout):
    def compute(library, draw):
        width, params = 4 * GATES[name], []
        for features in (3, 3, 2 * size, 2 * size):
            params += [draw(width, features), draw(width, size)]
            params += [draw(width), draw(width)] if biases else []
            params += [draw(size, 4)] if size != 4 else []
        hx = (draw(4, 2, size), draw(4, 2, 4)) if name == "lstm" else draw(4, 2, 4)
        layers, rest = getattr(library, name), (hx, params, biases, 2, 0.5, False, True)
        if layout == "packed":
            return layers(draw(5, 3), library.tensor([2, 2, 1]), *rest)
        batch_first = layout == "batch first"
        return layers(draw(2, 5, 3) if batch_first else draw(5, 2, 3), *rest, batch_first)

    agree(compute)


def test_dropout_applies_between_layers_in_training():
    x, hx, params = rl.ones(3, 1, 2), rl.zeros(2, 1, 2), [rl.ones(2, 2)] * 4
    output, ends = rl.rnn_relu(x, hx, params, False, 2, 1.0, True, False, False)
    assert ends[0].all()
    assert not output.any()


def test_recurrent_arguments_are_checked():
    x, hx, params = rl.ones(3, 1, 2), rl.zeros(1, 1, 2), [rl.ones(2, 2)] * 2
    with pytest.raises(RuntimeError, match="expected 4 parameters"):
        rl.rnn_tanh(x, hx, params, True, 1, 0.0, False, False, False)
    with pytest.raises(RuntimeError, match="hx must start"):
        rl.rnn_tanh(x, hx, params, False, 1, 0.0, False, False, True)
    with pytest.raises(RuntimeError, match="batch_sizes"):
        rl.rnn_tanh(x[:, 0], rl.tensor([1, 2]), hx, params, False, 1, 0.0, False, False)
    with pytest.raises(RuntimeError, match="two states"):
        rl.lstm_cell(x[0], hx[0], *params)


@pytest.mark.parametrize("options", [(), (0, 1), (3, 2, True)])
def test_ctc_loss(options):
    def compute(library, draw):
        targets = library.tensor([[1, 2], [2, 2]])
        return library.ctc_loss(draw(5, 2, 4).log_softmax(2), targets, [5, 4], [2, 1], *options)

    agree(compute)


@pytest.mark.parametrize("padding", [None, 2])
@pytest.mark.parametrize("mode", [0, 1, 2])
def test_embedding_bag(mode, padding):
    def compute(library, draw):
        bags = library.tensor([1, 2, 4, 0, 3]), library.tensor([0, 2, 2])
        results = library.embedding_bag(draw(5, 3), *bags, False, mode, False, None, False, padding)
        # PyTorch leaves the other results of a sum unfilled.
        return results if mode else results[0]

    agree(compute)


@pytest.mark.parametrize("initial", [None, 0.25])
@pytest.mark.parametrize("reduce", ["sum", "mean", "prod", "max", "min"])
@pytest.mark.parametrize(
    ("shape", "axis", "key", "segments"),
    [
        ((5, 2), 0, "lengths", [3, 0, 2]),
        ((2, 4, 3), 1, "lengths", [[1, 3], [2, 2]]),
        ((4,), -1, "offsets", [0, 1, 4]),
    ],
)
def test_segment_reduce(shape, axis, key, segments, reduce, initial):
    def compute(library, draw):
        options = {key: library.tensor(segments), "axis": axis, "initial": initial}
        return library.segment_reduce(draw(*shape), reduce, **options)

    agree(compute)


def test_segments_that_leave_elements_out():
    x = rl.arange(5.0)
    assert rl.segment_reduce(x, "sum", offsets=rl.tensor([1, 2, 4])).tolist() == [1, 5]
    assert rl.segment_reduce(x, "sum", lengths=rl.tensor([1, 2]), unsafe=True).tolist() == [0, 3]
    with pytest.raises(RuntimeError, match="add up to 5"):
        rl.segment_reduce(x, "sum", lengths=rl.tensor([1, 2]))
    with pytest.raises(RuntimeError, match="within 5"):
        rl.segment_reduce(x, "sum", lengths=rl.tensor([9]), unsafe=True)
