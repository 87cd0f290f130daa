"""What single summaries hold, by PyTorch's writer and by TensorBoard's own readers."""

import importlib
import io
import wave

import numpy as np
import pytest

import rushlight as torch

pytest.importorskip("tensorboard")
from PIL import Image, ImageSequence
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.util.tensor_util import make_ndarray

from rushlight.utils.tensorboard import summary

CALLS = """
scalar("Loss (%) é", unit[0, 0, :1, :1].requires_grad_())
scalar("a", unit[0, 0, 0, 0].bfloat16(), new_style=True)
scalar("a", 0.1, new_style=True, double_precision=True)
text("a", "**größe** <b>")
tensor_proto("a", unit[0].mT)
tensor_proto("a", unit[0, 0].double() * (1 + 2j))
tensor_proto("a", unit[0] > 0.5)
tensor_proto("a", steps[3])
tensor_proto("a", steps[:0].short())
histogram("a", steps, 7)
histogram("a", steps * steps, "auto")
histogram("a", steps, list(range(-50, 90)), 30)
histogram("a", steps, [100, 101])
histogram_raw("a", -1, 2, 3, 4, 5, [0, 2], [1, 2])
image("a", unit)
image("a", (unit * 255).byte(), dataformats="NCWH")
image("a", unit[:, :1] * 3 - 1)
image("a", unit[0, 0].double(), dataformats="hw")
image("a", unit[:4, 0].numpy(), dataformats="CHW")
image("a", unit[0].permute(1, 2, 0) > 0.5, dataformats="HWC")
image_boxes("a", unit[0], steps[:4].view(1, 4))
audio("a", unit.view(1, -1) * 2 - 1, 8000)
pr_curve("a", (unit[0] > 0.4).numpy(), unit[1].numpy())
pr_curve("a", (unit[0] > 0.4).numpy(), unit[1].numpy(), 5, (unit[2] * 8).round().numpy())
pr_curve_raw("a", *unit[:6, 0, 0].numpy(), 5)
custom_scalars({"a": {"b": ["Multiline", ["c", "d"]], "e": ["Margin", ["f", "g", "h"]]}})
mesh("a", unit[0, :, :, :3], unit[1, :, :, :3], steps[:9].view(3, 1, 3), {"z": 1, "a": 2})
mesh("a", unit[0, :, :, :3], None, None, None, "name", "description")
hparams({"a": 1, "b": "x", "c": True, "d": None, "e": unit[0, 0, 0, :1]}, {"m": 0}, {"a": [1, 2]})
""".strip().splitlines()


def made_by(library, call):
    names = dict(vars(importlib.import_module(f"{library.__name__}.utils.tensorboard.summary")))
    names["unit"] = library.tensor(np.random.default_rng(0).random((11, 3, 6, 5), np.float32))
    names["steps"] = library.arange(40)
    made = eval(call, names)
    if not isinstance(made, tuple):
        return made
    # A map's entries are serialised in any order.
    values = [each.value[0] for each in made]
    return [(v.tag, HParamsPluginData.FromString(v.metadata.plugin_data.content)) for v in values]


@pytest.mark.parametrize("call", CALLS)
def test_summaries_are_pytorchs(call):
    assert made_by(torch, call) == made_by(pytest.importorskip("torch"), call)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        ('scalar("a", steps)', AssertionError, "one number"),
        ("scalar(5, 1)", TypeError, "tag must be a str"),
        ('scalar("a", 1, ["b"])', ValueError, "collections"),
        ('text("a", 5)', TypeError, "must be a str"),
        ('histogram("a", steps[:0], 3)', ValueError, "at least one"),
        ('histogram("a", steps * 1j, 3)', TypeError, "real numbers"),
        ('histogram("a", steps, 3, 0)', ValueError, "max_bins"),
        ('histogram_raw("a", 0, 0, 0, 0, 0, [1], [1, 2])', ValueError, "1 bucket_limits"),
        ('image("a", unit[0])', AssertionError, "NCHW order"),
        ('image("a", unit, dataformats="NHWC")', AssertionError, "5 channels"),
        ('image("a", unit[0], dataformats="HHW")', AssertionError, "dataformats"),
        ('image_boxes("a", unit[0], steps[:4])', ValueError, "boxes"),
        ('image_boxes("a", unit[0], [[0, 0, 1, 1]], labels=["a", "b"])', ValueError, "2 labels"),
        ('video("a", unit[None], 0)', ValueError, "fps"),
        ('audio("a", unit[0, 0])', AssertionError, "one channel"),
        ('pr_curve("a", steps > 1, unit)', ValueError, "do not fit"),
        ('pr_curve("a", steps, steps)', ValueError, "from 0 to 1"),
        ('pr_curve("a", steps > 1, steps / steps)', ValueError, "NaN"),
        ('pr_curve_raw("a", *[steps] * 6, weights=steps)', ValueError, "weighted"),
        ('pr_curve_raw("a", *[steps] * 5, steps[1:])', ValueError, "each threshold"),
        ('custom_scalars({"a": {"b": ["Margin", ["c"]]}})', ValueError, "chart 'b'"),
        ('mesh("a", unit[0], None, None, None)', ValueError, "shape"),
        ('hparams({"a": [1]}, {})', ValueError, "'a' must be a number"),
        ('hparams({"a": 1}, {}, {"a": ["b"]})', TypeError, "domain"),
        ('hparams({"a": 1})', TypeError, "dictionaries"),
    ],
)
def test_bad_input_is_named(call, error, cause):
    with pytest.raises(error, match=cause):
        made_by(torch, call)


@pytest.mark.parametrize("dtype", ["float16", "uint8", "int8", "int64", "complex64", "float64"])
def test_tensorboard_reads_a_tensor_back(dtype):
    values = torch.tensor([[1, 2, 100], [0, 7, 8]]).to(getattr(torch, dtype)).T
    read = make_ndarray(summary.tensor_proto("a", values).value[0].tensor)
    np.testing.assert_array_equal(read, values.numpy(), strict=True)


def test_bfloat16_is_stored_as_its_bits_and_doubles_whole():
    stored = summary.tensor_proto("a", torch.tensor([1.0, -2.0]).bfloat16()).value[0].tensor
    assert stored.half_val == [0x3F80, 0xC000] and "DT_BFLOAT16" in str(stored)
    assert summary.scalar("a", 0.1, double_precision=True).value[0].tensor.double_val == [0.1]


def test_a_curve_counts_every_prediction_at_every_threshold():
    scores, labels = np.array([-0.5, 0, 0.301, 0.702, 1, 1.5]), np.array([1, 0, 1, 0, 1, 1])
    tp, fp, tn, fn, precision, recall = make_ndarray(
        summary.pr_curve("a", labels, scores, 201).value[0].tensor
    )
    chosen = scores >= np.linspace(0, 1, 201)[:, None]
    np.testing.assert_array_equal([tp, fp], [chosen @ labels, chosen @ (1 - labels)])
    np.testing.assert_array_equal([fn, tn], [~chosen @ labels, ~chosen @ (1 - labels)])
    np.testing.assert_allclose([precision, recall], [tp / (tp + fp), tp / 4])


def opened(made):
    return Image.open(io.BytesIO(made.value[0].image.encoded_image_string))


def test_a_video_shows_its_films_side_by_side_at_its_rate():
    films = (torch.arange(6).view(3, 2, 1, 1, 1) * 40 + 10).byte()
    frames = [
        (np.array(frame.convert("L")).tolist(), frame.info["duration"])
        for frame in ImageSequence.Iterator(opened(summary.video("a", films, fps=5)))
    ]
    assert frames == [([[10, 90], [170, 0]], 200), ([[50, 130], [210, 0]], 200)]


def test_a_label_is_drawn_in_its_box_and_the_picture_rescaled():
    plain, labelled = (
        opened(summary.image_boxes("a", torch.ones(3, 40, 60), [[5, 5, 50, 30]], 2, labels=labels))
        for labels in (None, ["cat"])
    )
    rows, columns = (np.array(plain) != np.array(labelled)).any(-1).nonzero()
    assert labelled.size == (120, 80)
    assert 10 < rows.min() < rows.max() < 66 and 4 < columns.min() < columns.max() < 100


def test_a_loud_sound_is_clipped_and_does_not_wrap():
    with pytest.warns(UserWarning, match="clipped"):
        made = summary.audio("a", torch.tensor([1, 3, -3, 0.5]).half())
    with wave.open(io.BytesIO(made.value[0].audio.encoded_audio_string)) as sound:
        levels = np.frombuffer(sound.readframes(9), np.int16)
    assert levels.tolist() == [32767, 32767, -32767, 16383]
