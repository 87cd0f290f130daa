"""Summaries of many values: histograms, and curves of precision and recall."""

from __future__ import annotations

from typing import Any

import numpy as np
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.pr_curve import metadata as pr_curve_plugin

from ._values import Array, as_array, as_number, as_real_array, encode_array, summary_of


def tensorflow_bins() -> list[float]:
    """Edges that grow by a tenth, from 1e-12 to 1e20, on both sides of zero."""
    edges = [1e-12]
    while (edge := edges[-1] * 1.1) < 1e20:
        edges.append(edge)
    return [*(-edge for edge in reversed(edges)), 0, *edges]


def make_histogram(values: Any, bins: Any, max_bins: int | None = None) -> HistogramProto:
    """`bins` is as for `numpy.histogram`. Neighbours are merged to leave about `max_bins`."""
    values = as_real_array(values, "a histogram").astype(np.float64).ravel()
    if values.size == 0:
        raise ValueError("a histogram needs at least one value")
    if max_bins is not None and max_bins < 1:
        raise ValueError(f"max_bins must be at least 1, not {max_bins}")
    counts, edges = np.histogram(values, bins if isinstance(bins, str) else as_array(bins))
    if max_bins is not None and len(counts) > max_bins:
        starts = np.arange(0, len(counts), len(counts) // max_bins)
        counts, edges = np.add.reduceat(counts, starts), np.append(edges[starts], edges[-1])
    # A bucket has only a right edge, so an empty one comes first to give the others their left.
    counts = np.append(0, counts)
    filled = counts.nonzero()[0]
    kept = slice(filled[0] - 1, filled[-1] + 1) if filled.size else slice(-1, None)
    return HistogramProto(
        min=values.min(),
        max=values.max(),
        num=values.size,
        sum=values.sum(),
        sum_squares=values @ values,
        bucket_limit=edges[kept].tolist(),
        bucket=counts[kept].tolist(),
    )


def histogram(name: str, values: Any, bins: Any, max_bins: int | None = None) -> Summary:
    """The summary of `make_histogram`."""
    return summary_of(name, histo=make_histogram(values, bins, max_bins))


def histogram_raw(
    name: str,
    min: Any,
    max: Any,
    num: Any,
    sum: Any,
    sum_squares: Any,
    bucket_limits: Any,
    bucket_counts: Any,
) -> Summary:
    """A histogram that is already counted. Each limit is the right edge of its bucket."""
    limits = as_real_array(bucket_limits, "bucket_limits").tolist()
    counts = as_real_array(bucket_counts, "bucket_counts").tolist()
    if len(limits) != len(counts):
        raise ValueError(f"there are {len(limits)} bucket_limits for {len(counts)} bucket_counts")
    totals = {"min": min, "max": max, "num": num, "sum": sum, "sum_squares": sum_squares}
    fields = {field: as_number(total, field) for field, total in totals.items()}
    return summary_of(name, histo=HistogramProto(bucket_limit=limits, bucket=counts, **fields))


def compute_curve(
    labels: Any, predictions: Any, num_thresholds: int | None = None, weights: Any = None
) -> Array:
    """Rows of true and false positives, true and false negatives, precision and recall.

    Each column is for one threshold, of which there are 127 by default, from 0 to 1.
    """
    count = 127 if num_thresholds is None else num_thresholds
    truth, scores = as_real_array(labels, "labels"), as_real_array(predictions, "predictions")
    if truth.squeeze().shape != scores.squeeze().shape:
        raise ValueError(f"labels of shape {truth.shape} do not fit predictions of {scores.shape}")
    if count < 1:
        raise ValueError(f"num_thresholds must be at least 1, not {count}")
    if np.isnan(scores).any() or not ((truth >= 0) & (truth <= 1)).all():
        raise ValueError("predictions must not be NaN, and labels must be from 0 to 1")
    weights = as_real_array(1 if weights is None else weights, "weights").astype(np.float64)
    scores = scores.astype(np.promote_types(scores.dtype, np.float32))
    # How many thresholds each prediction reaches.
    reached = np.where(scores < 0, 0, np.floor(scores.clip(0, 1) * (count - 1)) + 1).astype(int)
    positive, negative = (
        np.bincount(reached.ravel(), (share * weights.squeeze()).ravel(), count + 1)[::-1]
        .cumsum()[::-1]
        for share in (truth.squeeze(), 1.0 - truth.squeeze())
    )  # fmt: skip
    tp, fp = positive[1:], negative[1:]
    precision, recall = (
        np.divide(tp, whole, out=np.zeros(count), where=whole > 0)
        for whole in (tp + fp, positive[0])
    )
    return np.stack([tp, fp, negative[0] - fp, positive[0] - tp, precision, recall])


def pr_curve_raw(
    tag: str,
    tp: Any,
    fp: Any,
    tn: Any,
    fn: Any,
    precision: Any,
    recall: Any,
    num_thresholds: int = 127,
    weights: None = None,
) -> Summary:
    """A curve from the rows that `compute_curve` would give."""
    if weights is not None:
        raise ValueError("counts cannot be weighted afterwards; weight them before logging them")
    rows = [as_real_array(row, "a curve") for row in (tp, fp, tn, fn, precision, recall)]
    shapes = [row.shape for row in rows]
    if len(set(shapes)) != 1 or len(shapes[0]) != 1:
        raise ValueError(f"each row needs one value for each threshold, but they are {shapes}")
    metadata = pr_curve_plugin.create_summary_metadata(None, None, num_thresholds)
    return summary_of(tag, tensor=encode_array(np.array(rows, np.float32)), metadata=metadata)


def pr_curve(
    tag: str, labels: Any, predictions: Any, num_thresholds: int = 127, weights: Any = None
) -> Summary:
    """The summary of `compute_curve`."""
    tp, fp, tn, fn, precision, recall = compute_curve(labels, predictions, num_thresholds, weights)
    return pr_curve_raw(tag, tp, fp, tn, fn, precision, recall, len(tp))
