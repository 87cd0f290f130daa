"""The files of TensorBoard's embedding projector, which reads no events."""

from __future__ import annotations

import io
import itertools
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf import text_format
from PIL import Image
from tensorboard.compat import tf
from tensorboard.plugins.projector.projector_config_pb2 import EmbeddingInfo, ProjectorConfig

import rushlight

from ._media import as_pixels, tile
from ._values import Array, as_real_array

_IN_FOLDER_NAMES = str.maketrans({"%": "%25", "/": "%2f", "\\": "%5c"})
# The projector splits at these, and knows no quoting.
_IN_LABELS = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, rushlight.Tensor | np.ndarray) else value


def _label(value: object) -> str:
    text = str(_plain(value)).translate(_IN_LABELS)
    # The projector skips a blank line, which would move every later label to the wrong point.
    return text if text.strip() else repr(text)


def _label_lines(metadata: Sequence[Any], header: Sequence[str] | None) -> list[str]:
    if header is None:
        return [_label(each) for each in metadata]
    rows = [row if isinstance(row, list | tuple) else [row] for row in map(_plain, metadata)]
    if any(len(row) != len(header) for row in rows):
        raise AssertionError(f"each row of metadata must have a label for each of {header}")
    rows = [list(header), *rows]
    # The projector sees a header only above two columns or more.
    if len(header) == 1:
        rows = [[*row, number - 1 if number else "row"] for number, row in enumerate(rows)]
    return ["\t".join(map(_label, row)) for row in rows]


def _sprite(thumbnails: Array) -> bytes:
    """The projector wants a square, with whole thumbnails across its width."""
    count, height, width, _ = thumbnails.shape
    columns = next(n for n in itertools.count(1) if math.ceil(count / n) * height <= n * width)
    side = columns * width
    square = Image.fromarray(tile(thumbnails, columns)).crop((0, 0, side, side))
    square.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _as_file(lines: Sequence[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")


def _write(path: str, content: bytes) -> None:
    with tf.io.gfile.GFile(path, "wb") as file:
        file.write(content)


def _register(log_dir: str, info: EmbeddingInfo) -> None:
    """Add to the folder's list, which an earlier run may have begun."""
    path, config = os.path.join(log_dir, "projector_config.pbtxt"), ProjectorConfig()
    if tf.io.gfile.exists(path):
        with tf.io.gfile.GFile(path, "rb") as file:
            text_format.Parse(file.read(), config)
    others = [each for each in config.embeddings if each.tensor_name != info.tensor_name]
    del config.embeddings[:]
    config.embeddings.extend([*others, info])
    _write(path, text_format.MessageToString(config).encode())


def write_embedding(
    log_dir: str,
    tag: str,
    step: int,
    mat: Any,
    metadata: Sequence[Any] | None,
    header: Sequence[str] | None,
    label_img: Any,
) -> None:
    points = as_real_array(mat, "an embedding")
    if points.ndim != 2:
        raise AssertionError(f"mat must have a row for each point, not the shape {points.shape}")
    for name, labels in ("metadata", metadata), ("label_img", label_img):
        if labels is not None and len(labels) != len(points):
            raise AssertionError(f"{name} has {len(labels)} rows for {len(points)} points")
    if header is not None and metadata is None:
        raise ValueError("metadata_header was given without metadata")
    name = tag.translate(_IN_FOLDER_NAMES) if tag.strip(".") else tag.replace(".", "%2e")
    folder = f"{step:05}/{name}"
    info = EmbeddingInfo(tensor_name=f"{tag}:{step:05}", tensor_path=f"{folder}/tensors.tsv")
    rows = ["\t".join(map(str, point.astype(float).tolist())) for point in points]
    files = {info.tensor_path: _as_file(rows)}
    if metadata is not None:
        info.metadata_path = f"{folder}/metadata.tsv"
        files[info.metadata_path] = _as_file(_label_lines(metadata, header))
    if label_img is not None:
        thumbnails = as_pixels(label_img, "NCHW")
        info.sprite.image_path = f"{folder}/sprite.png"
        info.sprite.single_image_dim.extend([thumbnails.shape[2], thumbnails.shape[1]])
        files[info.sprite.image_path] = _sprite(thumbnails)
    tf.io.gfile.makedirs(os.path.join(log_dir, folder))
    for path, content in files.items():
        _write(os.path.join(log_dir, path), content)
    _register(log_dir, info)
