"""Resizing and warping, against SciPy and against PyTorch where it is installed."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

import rushlight as rl
from rushlight.nn import functional as F


def random(*shape):
    return np.random.default_rng(len(shape)).uniform(-1.4, 1.4, shape)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize(("mode", "rank"), [("linear", 1), ("bilinear", 2), ("trilinear", 3)])
def test_linear_modes_match_scipy(mode, rank, align_corners):
    image, size = random(*[4, 6, 2][:rank]), [7, 3, 5][:rank]
    zoom = np.divide(size, image.shape)
    expected = ndimage.zoom(image, zoom, order=1, mode="nearest", grid_mode=not align_corners)
    ours = F.interpolate(rl.tensor(image)[None, None], size, mode=mode, align_corners=align_corners)
    np.testing.assert_allclose(ours[0, 0].numpy(), expected, atol=1e-12)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_an_affine_grid_can_mirror_an_image(mode, align_corners):
    image = rl.tensor(random(1, 2, 3, 4))
    mirror = rl.tensor([[[-1, 0, 0], [0, 1, 0]]]).double()
    grid = F.affine_grid(mirror, image.shape, align_corners)
    warped = F.grid_sample(image, grid, mode, align_corners=align_corners)
    np.testing.assert_allclose(warped.numpy(), image.numpy()[..., ::-1], atol=1e-12)


def assert_matches_pytorch(name, arrays, **options):
    def value_and_gradients(library):
        inputs = [library.tensor(a, requires_grad=a.dtype.kind == "f") for a in arrays]
        result = getattr(library.nn.functional, name)(*inputs, **options)
        if not result.requires_grad:
            return [result]
        return [result.detach(), *library.autograd.grad(result.sin().sum(), inputs)]

    theirs = value_and_gradients(pytest.importorskip("torch"))
    for ours, expected in zip(value_and_gradients(rl), theirs, strict=True):
        np.testing.assert_allclose(ours.numpy(), expected.numpy(), atol=1e-9, err_msg=str(options))


@pytest.mark.parametrize(
    "options",
    [{"mode": mode} for mode in ("nearest", "nearest-exact", "area", "bilinear", "bicubic")]
    + [{"mode": mode, "align_corners": True} for mode in ("bilinear", "bicubic")]
    + [{"mode": mode, "antialias": True} for mode in ("bilinear", "bicubic", "lanczos")],
    ids=str,
)
def test_interpolate_matches_pytorch(options):
    image = random(2, 3, 9, 7)
    takes_bytes = options["mode"] != "area"
    for target in [
        {"size": (4, 13)},
        {"size": (9, 1)},
        {"scale_factor": (1.7, 0.6)},
        {"scale_factor": 1.7, "recompute_scale_factor": True},
    ]:
        assert_matches_pytorch("interpolate", [image], **target, **options)
        if takes_bytes:
            pixels = (image * 90 + 128).astype(np.uint8)
            assert_matches_pytorch("interpolate", [pixels], **target, **options)


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
def test_grid_sample_matches_pytorch(padding_mode):
    for mode, align_corners in itertools.product(["bilinear", "nearest", "bicubic"], [False, True]):
        options = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
        assert_matches_pytorch(
            "grid_sample", [random(2, 3, 4, 5), 3 * random(2, 6, 3, 2)], **options
        )
        if mode != "bicubic":
            volume, grid = random(2, 2, 3, 1, 5), random(2, 2, 3, 4, 3)
            assert_matches_pytorch("grid_sample", [volume, grid], **options)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_padding_that_also_crops_matches_pytorch(mode):
    assert_matches_pytorch("pad", [random(2, 5, 6)], pad=(-2, 3, 2, -1), mode=mode)
