"""Which results follow the layout of their input."""

import pytest

import rushlight as torch
from rushlight.nn import functional as F

KEEP_CHANNELS_LAST = {
    **{
        mode: lambda x, mode=mode: F.interpolate(x, (3, 7), mode=mode)
        for mode in ("nearest", "nearest-exact", "area", "bilinear", "bicubic")
    },
    "antialias": lambda x: F.interpolate(x, 3, mode="bilinear", antialias=True),
    "max_pool": lambda x: F.max_pool2d(x, 2),
    "max_pool indices": lambda x: F.max_pool2d(x, 2, return_indices=True)[1],
    "adaptive indices": lambda x: F.adaptive_max_pool2d(x, 2, return_indices=True)[1],
    "avg_pool": lambda x: F.avg_pool2d(x, 2),
    "max_unpool": lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2),
    "reflect": lambda x: F.pad(x, (1, 1, 2, 0), "reflect"),
    "replicate": lambda x: F.pad(x, (1, 1, 2, 0), "replicate"),
    "pixel_shuffle": lambda x: F.pixel_shuffle(x, 2),
    "pixel_unshuffle": lambda x: F.pixel_unshuffle(x, 2),
    "channel_shuffle": lambda x: F.channel_shuffle(x, 2),
    "index": lambda x: x[torch.tensor([1, 0, 1])],
    "sort": lambda x: x.sort(2).values,
    "argsort": lambda x: x.argsort(1),
    "stack": lambda x: torch.stack([x, x]).flatten(0, 1),
}
every_operation = pytest.mark.parametrize(
    "operation", KEEP_CHANNELS_LAST.values(), ids=KEEP_CHANNELS_LAST
)


def pixels(*shape):
    """Channels first in shape, and last in memory."""
    return torch.rand(shape, generator=torch.Generator().manual_seed(0)).movedim(-1, 1)


@every_operation
@pytest.mark.parametrize("image", [pixels(2, 4, 6, 8), pixels(2, 7, 9, 8)[:, :, 1:5, 2:8]], ids=len)
def test_channels_stay_last_with_or_without_gaps(operation, image):
    result, plain = operation(image), operation(image.contiguous())
    assert result.movedim(1, -1).is_contiguous() and plain.is_contiguous()
    assert torch.equal(result, plain)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_one_image_that_was_given_a_batch_afterwards_is_resized_contiguously(mode):
    image = torch.rand(4, 6, 3).permute(2, 0, 1).unsqueeze(0)
    assert F.interpolate(image, 5, mode=mode).is_contiguous()


def test_of_the_pools_over_volumes_only_the_sliding_maximum_keeps_channels_last():
    volume = pixels(2, 4, 4, 4, 3)
    for result in F.max_pool3d(volume, 2, return_indices=True):
        assert result.is_contiguous(memory_format=torch.channels_last_3d)
    for pool in (F.avg_pool3d, F.adaptive_avg_pool3d, F.adaptive_max_pool3d):
        assert pool(volume, 2).is_contiguous()


def test_a_sequence_of_features_is_pooled_in_its_own_layout():
    signal = pixels(2, 6, 3)
    for pool in (F.avg_pool1d, F.adaptive_avg_pool1d, F.adaptive_max_pool1d):
        assert pool(signal, 2).mT.is_contiguous()
        assert torch.equal(pool(signal, 2), pool(signal.contiguous(), 2))


def test_a_transposed_index_gives_a_transposed_result():
    x, index = torch.arange(10, 16), torch.arange(6).view(2, 3).t()
    assert x[index].stride() == (1, 3) and x.take(index).is_contiguous()
    assert x[index].tolist() == x.take(index).tolist() == [[10, 13], [11, 14], [12, 15]]


def test_view_copy_takes_a_shape_that_no_view_could_have():
    assert torch.view_copy(torch.arange(4).view(2, 2).t(), [4]).tolist() == [0, 2, 1, 3]


def test_roll_with_none_for_dims_rolls_the_flattened_tensor():
    assert torch.arange(4).view(2, 2).roll(1, dims=None).tolist() == [[3, 0], [1, 2]]


@pytest.mark.parametrize("x", [torch.zeros(2, 1, 3), torch.zeros(3).expand(2, 3)], ids=torch.numel)
def test_dim_order_can_refuse_to_choose(x):
    assert sorted(x.dim_order()) == list(range(x.dim()))
    with pytest.raises(RuntimeError, match="unique dim order"):
        x.dim_order(ambiguity_check=True)


def test_dim_order_is_settled_by_exactly_one_of_the_formats():
    both = [torch.contiguous_format, torch.channels_last]
    assert pixels(2, 3, 4, 5).dim_order(ambiguity_check=True) == (0, 2, 3, 1)
    assert pixels(1, 3, 4, 5).dim_order(ambiguity_check=both) == (0, 2, 3, 1)
    assert torch.zeros(1, 3, 4, 5).dim_order(ambiguity_check=both) == (0, 1, 2, 3)
    with pytest.raises(RuntimeError, match="unique dim order"):
        torch.zeros(2, 1, 4, 5).dim_order(ambiguity_check=both)
    with pytest.raises(TypeError, match="ambiguity_check"):
        torch.zeros(2).dim_order(ambiguity_check="yes")
