"""Datasets, samplers and collation, in one process."""

import collections

import numpy as np
import pytest

import rushlight as rl
from rushlight.utils import data

Point = collections.namedtuple("Point", "x y")


class Stream(data.IterableDataset):
    def __iter__(self):
        return iter(range(5))

    def __len__(self):
        return 5


def epoch(loader):
    return [batch.tolist() for batch in loader]


@pytest.mark.parametrize("dataset", [range(5), Stream()])
def test_batching(dataset):
    for options, expected in [
        ({"batch_size": 2}, [[0, 1], [2, 3], [4]]),
        ({"batch_size": 2, "drop_last": True}, [[0, 1], [2, 3]]),
        ({"batch_size": None, "collate_fn": rl.tensor}, [0, 1, 2, 3, 4]),
    ]:
        loader = data.DataLoader(dataset, **options)
        assert (epoch(loader), len(loader)) == (expected, len(expected))


def test_collation_keeps_the_structure():
    def sample(i):
        return collections.OrderedDict(
            point=Point(i, i / 2), pair=(np.full(2, i, np.int16), np.float32(i)), name=str(i)
        )

    batch = data.default_collate([sample(1), sample(2)])
    assert (type(batch), type(batch["point"])) == (collections.OrderedDict, Point)
    assert batch["name"] == ["1", "2"]
    assert [(field.dtype, field.tolist()) for field in (*batch["point"], *batch["pair"])] == [
        (rl.int64, [1, 2]),
        (rl.float64, [0.5, 1]),
        (rl.int16, [[1, 1], [2, 2]]),
        (rl.float32, [1, 2]),
    ]
    converted = data.default_convert(sample(1))
    assert (converted["point"], converted["pair"][0].dtype) == ((1, 0.5), rl.int16)


def test_collation_refuses_what_it_cannot_batch():
    with pytest.raises(RuntimeError, match="equal size"):
        data.default_collate([[1], [1, 2]])
    for sample in (None, np.array(["text"])):
        with pytest.raises(TypeError, match="default_collate"):
            data.default_collate([sample])


def test_a_tensor_dataset_is_batched_as_its_samples_would_be():
    dataset = data.TensorDataset(rl.arange(12.0).view(2, 6).t(), rl.arange(6))
    for source in (dataset, data.Subset(data.Subset(dataset, [5, -2, 0, 1]), [2, 1, 0])):
        one_by_one = data.DataLoader(
            source, 2, collate_fn=lambda batch: data.default_collate(batch)
        )
        assert list(map(epoch, data.DataLoader(source, 2))) == list(map(epoch, one_by_one))


def test_subclasses_that_change_samples_are_not_bypassed():
    class Doubled(data.TensorDataset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)[0]

    class Negated(data.Subset):
        def __getitem__(self, index):
            return -super().__getitem__(index)

    assert epoch(data.DataLoader(Negated(Doubled(rl.arange(3)), [2, 1]), 2)) == [[-4, -2]]


def test_combined_datasets():
    joined = data.Subset(range(9), [7, 8]) + data.ConcatDataset([[], [1, 2]])
    assert [joined[i] for i in (0, 1, 2, -1)] == [7, 8, 1, 2]
    assert list(Stream() + Stream()) == 2 * [0, 1, 2, 3, 4]
    named = data.StackDataset(x=range(2), y="ab")
    assert named.__getitems__([1]) == [named[1]] == [{"x": 1, "y": "b"}]
    parts = data.random_split(range(11), [0.5, 0.25, 0.25])
    assert list(map(len, parts)) == [6, 3, 2]
    assert sorted(index for part in parts for index in part.indices) == list(range(11))


def test_replicas_share_out_the_dataset():
    shares = [list(data.DistributedSampler(range(5), 2, rank, shuffle=False)) for rank in (0, 1)]
    assert shares == [[0, 2, 4], [1, 3, 0]]


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 0},
        {"num_workers": -1},
        {"shuffle": True, "sampler": [0]},
        {"batch_sampler": [[0]], "batch_size": 2},
        {"batch_size": None, "drop_last": True},
        {"persistent_workers": True},
        {"num_workers": 1, "multiprocessing_context": "thread"},
    ],
)
def test_contradictory_options_are_refused(options):
    with pytest.raises(ValueError):
        data.DataLoader(range(4), **options)


def test_seeded_orders_are_pytorchs():
    torch = pytest.importorskip("torch")

    def orders(library):
        module, items = library.utils.data, range(7)
        library.manual_seed(5)
        found = []
        for generator in (None, library.Generator().manual_seed(1)):
            for sampler in [
                module.RandomSampler(items, generator=generator),
                module.RandomSampler(items, num_samples=17, generator=generator),
                module.RandomSampler(items, True, 40, generator),
                module.SubsetRandomSampler([1, 3, 5], generator),
                module.WeightedRandomSampler([1, 2, 3, 4], 6, generator=generator),
                module.DistributedSampler(items, 3, 1, seed=4, drop_last=generator is None),
            ]:
                loader = module.DataLoader(items, 3, sampler=sampler, generator=generator)
                found += [epoch(loader), epoch(loader)]
        return found, module.random_split(items, [3, 4])[0].indices, library.rand(1).item()

    assert orders(rl) == orders(torch)


@pytest.mark.parametrize(("parts", "each"), [(9, 7), (11, 3), (20, 1)])
def test_equal_fractions_need_not_sum_to_exactly_one(parts, each):
    subsets = data.random_split(range(parts * each), [1 / parts] * parts)
    assert [len(subset) for subset in subsets] == [each] * parts
    assert sorted(index for subset in subsets for index in subset) == list(range(parts * each))
    with pytest.raises(ValueError, match="do not divide"):
        data.random_split(range(100), [0.5, 0.501])


class Claiming(data.IterableDataset):
    """Ten samples, shared among any workers."""

    def __init__(self, length):
        self.length = length

    def __len__(self):
        return self.length

    def __iter__(self):
        worker = data.get_worker_info()
        return iter(range(worker.id, 10, worker.num_workers) if worker else range(10))


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("batch_size", [None, 2])
def test_a_stream_warns_once_it_passes_the_length_that_it_gave(batch_size, workers, recwarn):
    for length, asks, expected in (10, True, 0), (4, False, 0), (4, True, 1):
        loader = data.DataLoader(Claiming(length), batch_size, num_workers=workers)
        assert not asks or len(loader)
        assert sum(rl.as_tensor(batch).sum().item() for batch in loader) == 45
        assert sum("Length of IterableDataset" in str(each) for each in recwarn) == expected
