"""The functions that make single summaries."""

from tensorboardX.summary import (
    audio,
    custom_scalars,
    histogram,
    histogram_raw,
    hparams,
    image,
    image_boxes,
    mesh,
    pr_curve,
    pr_curve_raw,
    scalar,
    text,
    video,
)

__all__ = [
    "audio", "custom_scalars", "histogram", "histogram_raw", "hparams", "image", "image_boxes",
    "mesh", "pr_curve", "pr_curve_raw", "scalar", "text", "video",
]  # fmt: skip
