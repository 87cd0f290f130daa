"""Special functions, under SciPy's names."""

from __future__ import annotations

from .._C import (
    digamma,
    entr,
    erf,
    erfc,
    erfcx,
    erfinv,
    exp2,
    expm1,
    i0,
    i0e,
    i1,
    i1e,
    log1p,
    log_ndtr,
    log_softmax,
    logsumexp,
    ndtr,
    ndtri,
    round,
    sinc,
    softmax,
    xlog1py,
    xlogy,
    zeta,
)  # fmt: skip
from .._C import digamma as psi
from .._C import igamma as gammainc
from .._C import igammac as gammaincc
from .._C import lgamma as gammaln
from .._C import sigmoid as expit
from .._composite.pointwise.special_functions import logit, polygamma
from .._composite.pointwise.special_functions import mvlgamma as multigammaln
from ._bessel import *  # noqa: F403
from ._polynomials import *  # noqa: F403

__all__ = [name for name in dir() if not name.startswith("_") and name != "annotations"]
