"""An entry for each operation along a dimension: the call, and the same in NumPy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import rushlight as torch


class Entry(NamedTuple):
    name: str
    ours: Callable
    numpy: Callable
    # What it takes beyond real floats: c(omplex), i(ntegers), g(radients), s(everal dimensions).
    takes: str


def log_sum_exp(a, d, keepdims=False):
    return np.log(np.exp(a).sum(d, keepdims=keepdims))


def p_norm(p):
    return lambda a, d: (np.abs(a) ** p).sum(d) ** (1 / p)


def in_order(a, d, ranks=slice(None), sign=1):
    places = np.argsort(sign * a, d, kind="stable")[(slice(None),) * d + (ranks,)]
    return np.take_along_axis(a, places, d), places


def at_rank(a, d, rank):
    return tuple(part.squeeze(d) for part in in_order(a, d, slice(rank, rank + 1)))


def running(ufunc):
    def reference(a, d):
        values = ufunc.accumulate(a, d)
        return values, np.maximum.accumulate(np.where(a == values, np.indices(a.shape)[d], 0), d)

    return reference


def commonest(a, d):
    candidates = np.unique(a)
    return candidates[np.stack([(a == value).sum(d) for value in candidates]).argmax(0)]


def areas(a, d):
    return (np.delete(a, 0, d) + np.delete(a, -1, d)) / 4


def renormed(a, d):
    norms = np.sqrt((np.abs(a) ** 2).sum(tuple(set(range(a.ndim)) - {d}), keepdims=True))
    return a * np.where(norms > 3, 3 / (norms + 1e-7), 1)


def holed(x):
    return (torch if isinstance(x, torch.Tensor) else np).where(x > 2, np.nan, x)


def near_one(x):
    return 1 + x / 64


def quantile(method):
    fractions = [0.125, 0.8125]
    return Entry(
        f"quantile {method}",
        lambda x, d: x.quantile(x.new_tensor(fractions), d, interpolation=method),
        lambda a, d: np.quantile(a, fractions, d, method=method),
        "g",
    )


# fmt: off
TABLE = [
    Entry("sum", torch.sum, np.sum, "cigs"),
    Entry("mean", torch.mean, np.mean, "cgs"),
    Entry("prod", lambda x, d: near_one(x).prod(d), lambda a, d: near_one(a).prod(d), "cg"),
    Entry("nansum", lambda x, d: holed(x).nansum(d), lambda a, d: np.nansum(holed(a), d), "gs"),
    Entry("nanmean", lambda x, d: holed(x).nanmean(d), lambda a, d: np.nanmean(holed(a), d), "gs"),
    Entry("all", lambda x, d: (x < 2).all(d), lambda a, d: (a < 2).all(d), "is"),
    Entry("any", lambda x, d: (x > 2).any(d), lambda a, d: (a > 2).any(d), "is"),
    Entry("count", lambda x, d: (x > 0).count_nonzero(d), lambda a, d: (a > 0).sum(d), "is"),
    Entry("amax", torch.amax, np.max, "igs"),
    Entry("amin", torch.amin, np.min, "igs"),
    Entry("aminmax", lambda x, d: x.aminmax(dim=d), lambda a, d: (a.min(d), a.max(d)), "ig"),
    Entry("max", torch.max, lambda a, d: (a.max(d), a.argmax(d)), "ig"),
    Entry("min", torch.min, lambda a, d: (a.min(d), a.argmin(d)), "ig"),
    Entry("argmax", torch.argmax, np.argmax, "i"),
    Entry("argmin", torch.argmin, np.argmin, "i"),
    Entry("var", torch.var, lambda a, d: a.var(d, ddof=1), "cgs"),
    Entry("std", lambda x, d: x.std(d, correction=0.5), lambda a, d: a.std(d, ddof=0.5), "cgs"),
    Entry("var_mean", lambda x, d: torch.var_mean(x, d, False),
          lambda a, d: (a.var(d), a.mean(d)), "cgs"),
    Entry("std_mean", torch.std_mean, lambda a, d: (a.std(d, ddof=1), a.mean(d)), "cgs"),
    *(Entry(f"norm {p}", lambda x, d, p=p: x.norm(p, d), p_norm(p), "cgs")
      for p in (1, 2, 2.5, -1)),
    Entry("norm inf", lambda x, d: x.norm(np.inf, d), lambda a, d: np.abs(a).max(d), "cgs"),
    Entry("norm -inf", lambda x, d: x.norm(-np.inf, d), lambda a, d: np.abs(a).min(d), "cgs"),
    Entry("norm 0", lambda x, d: x.relu().norm(0, d), lambda a, d: (a > 0).sum(d), "s"),
    Entry("renorm", lambda x, d: x.renorm(2, d, 3), renormed, "cg"),
    Entry("logsumexp", torch.logsumexp, log_sum_exp, "cgs"),
    Entry("softmax", torch.softmax, lambda a, d: np.exp(a - log_sum_exp(a, d, True)), "g"),
    Entry("log_softmax", torch.log_softmax, lambda a, d: a - log_sum_exp(a, d, True), "g"),
    Entry("cumsum", torch.cumsum, np.cumsum, "cig"),
    Entry("cumprod", lambda x, d: near_one(x).cumprod(d),
          lambda a, d: near_one(a).cumprod(d), "cg"),
    Entry("logcumsumexp", lambda x, d: x.logcumsumexp(d).exp(),
          lambda a, d: np.exp(a).cumsum(d), "cg"),
    Entry("cummax", torch.cummax, running(np.maximum), "ig"),
    Entry("cummin", torch.cummin, running(np.minimum), "ig"),
    Entry("sort", torch.sort, in_order, "ig"),
    Entry("argsort", lambda x, d: x.argsort(d, True), lambda a, d: in_order(a, d, sign=-1)[1], "i"),
    Entry("topk 2", lambda x, d: x.topk(2, d), lambda a, d: in_order(a, d, slice(2), -1), "ig"),
    Entry("topk fifth", lambda x, d: x.topk(x.size(d) // 5 + 1, d, False),
          lambda a, d: in_order(a, d, slice(a.shape[d] // 5 + 1)), "ig"),
    Entry("kthvalue", lambda x, d: x.kthvalue(x.size(d), d),
          lambda a, d: at_rank(a, d, a.shape[d] - 1), "ig"),
    Entry("median", torch.median, lambda a, d: at_rank(a, d, (a.shape[d] - 1) // 2), "ig"),
    Entry("nanmedian", lambda x, d: holed(x).nanmedian(d).values,
          lambda a, d: np.take_along_axis(
              np.sort(a, d), np.maximum((a <= 2).sum(d, keepdims=True) - 1, 0) // 2, d
          ).squeeze(d) + np.where((a > 2).all(d), np.nan, 0), "g"),
    Entry("mode", lambda x, d: x.long().mode(d).values,
          lambda a, d: commonest(a.astype(int), d), "i"),
    *map(quantile, ["linear", "lower", "higher", "midpoint", "nearest"]),
    Entry("diff", lambda x, d: x.diff(2, d, x), lambda a, d: np.diff(a, 2, d, a), "cig"),
    Entry("gradient", lambda x, d: torch.gradient(x, spacing=0.5, dim=d),
          lambda a, d: np.gradient(a, 0.5, axis=d), "cig"),
    Entry("trapezoid", lambda x, d: torch.trapezoid(x, dx=0.5, dim=d),
          lambda a, d: areas(a, d).sum(d), "cig"),
    Entry("cumulative_trapezoid", lambda x, d: torch.cumulative_trapezoid(x, dx=0.5, dim=d),
          lambda a, d: areas(a, d).cumsum(d), "cig"),
]
# fmt: on
