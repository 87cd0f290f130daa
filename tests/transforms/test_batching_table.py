"""Every operation under `vmap` gives what a loop does, wherever the batch is."""

import pytest
from support.calls import COMPUTING, as_function, assert_close, stacked, tensors_of

import rushlight as torch
from rushlight._dispatch.batching import composites, kinds
from rushlight.func import vmap

pytestmark = pytest.mark.filterwarnings("ignore")

SIZE = 3
# What has no rule. docs/transforms.md lists the same.
LOOPED = {"clone", "linspace", "repeat_interleave_by_counts", "resize_by_taps", "searchsorted"}
# The composites that select by a sample's elements or fill a tensor of their own,
# and so run once for each sample.
BY_SAMPLE = ("masked_scatter", "nonzero_static", "histc", "histogram", "embedding_bag", "logspace")


def placements(sample, tensors):
    """Every argument with its batch at each position, and then each argument alone."""
    depends_on_strides = any(word in sample.name for word in ("view", "as_strided"))
    for place in range(1 if depends_on_strides else max(x.ndim for x in tensors) + 1):
        yield [min(place, x.ndim) for x in tensors]
    for index in range(len(tensors) if len(tensors) > 1 else 0):
        yield [0 if other == index else None for other in range(len(tensors))]


@pytest.fixture
def looped(monkeypatch):
    """The operations that the loop has run."""
    names, run = set(), kinds.run_for_each
    monkeypatch.setattr(kinds, "run_for_each", lambda *a: names.add(a[1].identifier) or run(*a))
    each = composites._for_each
    monkeypatch.setattr(composites, "_for_each", lambda *a: names.add("composite") or each(*a))
    return names


@pytest.mark.parametrize("sample", COMPUTING, ids=str)
def test_a_batch_gives_what_a_loop_does(sample, looped):
    function, rows = as_function(sample), [tensors_of(sample, seed) for seed in range(SIZE)]
    for dims in placements(sample, rows[0]):
        chosen = [
            [(row if d is not None else rows[0])[i] for i, d in enumerate(dims)] for row in rows
        ]
        batches = [
            column[0] if dim is None else torch.stack(column, dim)
            for column, dim in zip(zip(*chosen, strict=True), dims, strict=True)
        ]
        try:
            found = vmap(function, tuple(dims))(*batches)
        except RuntimeError as error:
            may_refuse = sample.data_dependent or sample.reads_data
            if "vmap: " in str(error) and (may_refuse or (sample.in_place and None in dims)):
                continue
            raise
        assert_close(found, stacked([function(*row) for row in chosen]))
    if sample.data_dependent or sample.reads_data or any(n in sample.name for n in BY_SAMPLE):
        looped.discard("composite")
    assert looped <= LOOPED
