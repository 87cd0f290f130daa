"""The functions that make single summaries, for `FileWriter.add_summary`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.compat.proto.tensor_pb2 import TensorProto
from tensorboard.plugins.custom_scalar import layout_pb2
from tensorboard.plugins.custom_scalar import metadata as layout_plugin
from tensorboard.plugins.mesh import metadata as mesh_plugin
from tensorboard.plugins.mesh.plugin_data_pb2 import MeshPluginData

import rushlight

from ._hparams import hparams
from ._media import audio, draw_boxes, image, image_boxes, make_image, make_video, video
from ._statistics import (
    compute_curve,
    histogram,
    histogram_raw,
    make_histogram,
    pr_curve,
    pr_curve_raw,
)
from ._values import as_array as _as_array
from ._values import as_number as _as_number
from ._values import as_real_array as _as_real_array
from ._values import encode_array as _encode_array
from ._values import for_plugin as _for_plugin
from ._values import summary_of as _summary_of

__all__ = [
    "audio", "compute_curve", "custom_scalars", "draw_boxes", "histogram", "histogram_raw",
    "hparams", "image", "image_boxes", "make_histogram", "make_image", "make_video", "mesh",
    "pr_curve", "pr_curve_raw", "scalar", "tensor_proto", "text", "video",
]  # fmt: skip


def scalar(
    name: str,
    tensor: Any,
    collections: None = None,
    new_style: bool = False,
    double_precision: bool = False,
) -> Summary:
    """One number. `new_style` stores it as a tensor, which `double_precision` also needs."""
    if collections is not None:
        raise ValueError("collections belong to TensorFlow's graphs, and cannot be logged")
    number = _as_number(tensor, f"the scalar {name!r}")
    if double_precision:
        stored = TensorProto(dtype="DT_DOUBLE", double_val=[number])
    elif new_style:
        stored = TensorProto(dtype="DT_FLOAT", float_val=[number])
    else:
        return _summary_of(name, simple_value=number)
    return _summary_of(name, tensor=stored, metadata=_for_plugin("scalars"))


def tensor_proto(tag: str, tensor: Any) -> Summary:
    """A whole tensor, in its own dtype."""
    if isinstance(tensor, rushlight.Tensor) and tensor.dtype is rushlight.bfloat16:
        stored = _encode_array(_as_array(tensor.detach().view(rushlight.float16)))
        stored.dtype = "DT_BFLOAT16"
    else:
        stored = _encode_array(_as_array(tensor))
    return _summary_of(tag, tensor=stored, metadata=_for_plugin("tensor"))


def text(tag: str, text: str) -> Summary:
    """Text, which TensorBoard shows as Markdown."""
    if not isinstance(text, str):
        raise TypeError(f"the text of {tag!r} must be a str, not {type(text).__name__}")
    stored = TensorProto(
        dtype="DT_STRING",
        string_val=[text.encode(errors="backslashreplace")],
        tensor_shape={"dim": [{"size": 1}]},
    )
    return _summary_of(tag + "/text_summary", tensor=stored, metadata=_for_plugin("text"))


def _chart(title: str, description: Sequence[Any]) -> layout_pb2.Chart:
    match description:
        case ["Multiline", [*tags]]:
            return layout_pb2.Chart(title=title, multiline={"tag": tags})
        case ["Margin", [value, lower, upper]]:
            series = {"value": value, "lower": lower, "upper": upper}
            return layout_pb2.Chart(title=title, margin={"series": [series]})
    raise ValueError(
        f"the chart {title!r} must be ['Multiline', tags] or ['Margin', [value, lower, upper]], "
        f"not {description!r}"
    )


def custom_scalars(layout: Mapping[str, Mapping[str, Sequence[Any]]]) -> Summary:
    """Charts by category and title: `["Multiline", tags]` or `["Margin", [value, low, high]]`."""
    categories = [
        layout_pb2.Category(title=category, chart=[_chart(*chart) for chart in charts.items()])
        for category, charts in layout.items()
    ]
    encoded = layout_pb2.Layout(category=categories).SerializeToString()
    return _summary_of(
        layout_plugin.CONFIG_SUMMARY_TAG,
        tensor=TensorProto(dtype="DT_STRING", string_val=[encoded], tensor_shape={}),
        metadata=_for_plugin(layout_plugin.PLUGIN_NAME),
    )


def mesh(
    tag: str,
    vertices: Any,
    colors: Any,
    faces: Any,
    config_dict: Mapping[str, Any] | None,
    display_name: str | None = None,
    description: str | None = None,
) -> Summary:
    """A batch of meshes, or of point clouds if `faces` is None. Each part is (B, N, 3)."""
    given = {"VERTEX": vertices, "FACE": faces, "COLOR": colors}
    parts = {
        kind: _as_real_array(part, "a mesh") for kind, part in given.items() if part is not None
    }
    shapes = [part.shape for part in parts.values()]
    if vertices is None or any(len(shape) != 3 or shape[2] != 3 for shape in shapes):
        raise ValueError(f"a mesh needs vertices, and parts of shape (B, N, 3), not {shapes}")
    codes = {kind: MeshPluginData.ContentType.Value(kind) for kind in parts}
    components = mesh_plugin.get_components_bitmask(codes.values())
    config = json.dumps(config_dict or {}, sort_keys=True)
    whole = Summary()
    for kind, part in parts.items():
        metadata = mesh_plugin.create_summary_metadata(
            tag, display_name, codes[kind], components, part.shape, description, config
        )
        name = mesh_plugin.get_instance_name(tag, codes[kind])
        whole.value.add(tag=name, tensor=_encode_array(part.astype(np.float32)), metadata=metadata)
    return whole
