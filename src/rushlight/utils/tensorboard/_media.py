"""Summaries of pictures, films and sounds."""

from __future__ import annotations

import io
import math
import warnings
import wave
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from tensorboard.compat.proto.summary_pb2 import Summary

from ._values import Array, as_real_array, summary_of

_IMAGES_IN_A_ROW = 8
_BOX_COLOUR = "red"
# Browsers slow down a GIF whose frames are any shorter.
_SHORTEST_FRAME_MS = 20


def as_pixels(tensor: Any, dataformats: str, axes: str = "NHWC") -> Array:
    """Bytes along `axes`, of which N and C may be missing. Other dtypes run from 0 to 1."""
    array, given = as_real_array(tensor, "an image"), dataformats.upper()
    missing = [axis for axis in axes if axis not in given]
    if sorted([*given, *missing]) != sorted(axes) or not set(missing) <= {"N", "C"}:
        raise AssertionError(f"dataformats must order the letters of {axes}, not {dataformats!r}")
    if array.ndim != len(given) or array.size == 0:
        raise AssertionError(f"the shape {array.shape} is not that of an image in {given} order")
    order = [[*given, *missing].index(axis) for axis in axes]
    pixels: Array = array.reshape(array.shape + (1,) * len(missing)).transpose(order)
    if (channels := pixels.shape[-1]) > 4:
        raise AssertionError(f"the shape {array.shape} has {channels} channels in {given} order")
    if pixels.dtype != np.uint8:
        pixels = (np.nan_to_num(pixels.astype(np.float32)).clip(0, 1) * 255).astype(np.uint8)
    return pixels.repeat(3, -1) if channels == 1 else pixels


def tile(images: Array, columns: int) -> Array:
    """A batch of HWC images as one, row by row, with black after the last."""
    count, height, width, _ = images.shape
    rows = math.ceil(count / columns)
    padded = np.pad(images, [(0, rows * columns - count), (0, 0), (0, 0), (0, 0)])
    grid = padded.reshape(rows, columns, height, width, -1).swapaxes(1, 2)
    return grid.reshape(rows * height, columns * width, -1)


def draw_boxes(
    disp_image: Image.Image, boxes: Any, labels: Sequence[str] | None = None
) -> Image.Image:
    """Draw on a PIL image. Each row of `boxes` is left, top, right, bottom."""
    corners = as_real_array(boxes, "boxes")
    if corners.size and (corners.ndim != 2 or corners.shape[1] < 4):
        raise ValueError(f"boxes must have the shape (N, 4), not {corners.shape}")
    labels = [labels] if isinstance(labels, str) else labels
    if labels is not None and len(labels) != len(corners):
        raise ValueError(f"{len(labels)} labels were given for {len(corners)} boxes")
    pen = ImageDraw.Draw(disp_image)
    for index, (left, top, right, bottom, *_) in enumerate(corners.tolist()):
        outline = [(left, top), (left, bottom), (right, bottom), (right, top), (left, top)]
        pen.line(outline, _BOX_COLOUR, width=2)
        if labels is not None:
            label = str(labels[index])
            place = left + 2, bottom - 2 - pen.textbbox((0, 0), label)[3]
            pen.rectangle(pen.textbbox(place, label), _BOX_COLOUR)
            pen.text(place, label, "black")
    return disp_image


def _encode(picture: Image.Image, kind: str, **options: Any) -> Summary.Image:
    picture.save(file := io.BytesIO(), kind, **options)
    return Summary.Image(
        height=picture.height,
        width=picture.width,
        colorspace=len(picture.getbands()),
        encoded_image_string=file.getvalue(),
    )


def make_image(
    tensor: Array, rescale: float = 1, rois: Any = None, labels: Sequence[str] | None = None
) -> Summary.Image:
    """A PNG of HWC bytes, with the boxes `rois` drawn on it and its sides times `rescale`."""
    picture = Image.fromarray(tensor)
    if rois is not None:
        picture = draw_boxes(picture, rois, labels)
    size = int(picture.width * rescale), int(picture.height * rescale)
    return _encode(picture.resize(size, Image.Resampling.LANCZOS), "PNG")


def image_boxes(
    tag: str,
    tensor_image: Any,
    tensor_boxes: Any,
    rescale: float = 1,
    dataformats: str = "CHW",
    labels: Sequence[str] | None = None,
) -> Summary:
    """`image`, with boxes as `draw_boxes` takes them."""
    batch = as_pixels(tensor_image, dataformats)
    pixels = tile(batch, min(len(batch), _IMAGES_IN_A_ROW))
    return summary_of(tag, image=make_image(pixels, rescale, tensor_boxes, labels))


def image(tag: str, tensor: Any, rescale: float = 1, dataformats: str = "NCHW") -> Summary:
    """A picture, or a batch in rows of eight. uint8 runs to 255, and other dtypes to 1."""
    return image_boxes(tag, tensor, None, rescale, dataformats)


def render_figures(figures: Sequence[Any], close: bool) -> Array:
    """The NHWC pixels of Matplotlib's figures. Smaller ones are padded with white."""
    from matplotlib import pyplot
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    if not figures:
        raise ValueError("there are no figures to draw")
    pictures = []
    for figure in figures:
        own_canvas, canvas = figure.canvas, FigureCanvasAgg(figure)
        try:
            canvas.draw()
        finally:
            figure.set_canvas(own_canvas)
        pictures.append(np.array(canvas.buffer_rgba())[..., :3])
        if close:
            pyplot.close(figure)
    largest = np.max([picture.shape for picture in pictures], axis=0)
    batch = np.full((len(pictures), *largest), 255, np.uint8)
    for place, picture in zip(batch, pictures, strict=True):
        place[: picture.shape[0], : picture.shape[1]] = picture
    return batch


def make_video(tensor: Array, fps: float) -> Summary.Image:
    """A looping GIF of THWC bytes."""
    if not fps > 0:
        raise ValueError(f"fps must be positive, not {fps}")
    first, *rest = map(Image.fromarray, tensor)
    # A GIF counts in hundredths of a second.
    duration = max(10 * round(100 / fps), _SHORTEST_FRAME_MS)
    return _encode(first, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)


def video(tag: str, tensor: Any, fps: float = 4) -> Summary:
    """A batch of films in NTCHW order, side by side, with values as for `image`."""
    frames = as_pixels(tensor, "NTCHW", "TNHWC")
    columns = math.ceil(math.sqrt(frames.shape[1]))
    return summary_of(tag, image=make_video(np.stack([tile(f, columns) for f in frames]), fps))


def audio(tag: str, tensor: Any, sample_rate: int = 44100) -> Summary:
    """One channel of sound, between -1 and 1, as a 16-bit WAV."""
    samples = np.atleast_1d(as_real_array(tensor, "a sound").squeeze())
    if samples.ndim != 1:
        raise AssertionError(f"a sound must have one channel, but has the shape {samples.shape}")
    if not sample_rate >= 1:
        raise ValueError(f"sample_rate must be at least 1, not {sample_rate}")
    # In half precision, the loudest level would round up and wrap around.
    samples = samples.astype(np.promote_types(samples.dtype, np.float32))
    if not (abs(samples) <= 1).all():
        warnings.warn(f"the sound {tag!r} is clipped to between -1 and 1", stacklevel=3)
    levels = (np.nan_to_num(samples).clip(-1, 1) * 32767).astype(np.int16)
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setnchannels(1)
        sound.setsampwidth(levels.itemsize)
        sound.setframerate(sample_rate)
        sound.writeframes(levels.tobytes())
    clip = Summary.Audio(
        sample_rate=sample_rate,
        num_channels=1,
        length_frames=len(levels),
        encoded_audio_string=file.getvalue(),
        content_type="audio/wav",
    )
    return summary_of(tag, audio=clip)
