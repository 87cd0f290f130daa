"""Operations written in Python end quickly on vast empty tensors and on vast counts."""

import signal
import sys
from contextlib import contextmanager

import numpy  # noqa: F401 - its buffers must be mapped before memory is capped
import pytest
from support.isolation import isolated, memory_cap

import rushlight as torch
from rushlight import fft, linalg
from rushlight.distributions import AffineTransform

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
VAST = 2**40


@contextmanager
def capped():
    """The default action of the timer's signal ends the process, even inside a C loop."""
    signal.setitimer(signal.ITIMER_PROF, 10)
    with memory_cap(256 << 20):
        yield


def shapes_of(result):
    return [tuple(part.shape) for part in (result if isinstance(result, tuple) else [result])]


@isolated
def test_factorisations_of_empty_matrices():
    with capped():
        for *batch, m, n in [(VAST, 0, 0), (VAST, 0, 3), (VAST, 3, 0), (0, VAST), (VAST, 0)]:
            A = torch.empty(*batch, m, n, requires_grad=True)
            left, values, right = (*batch, m, 0), (*batch, 0), (*batch, 0, n)
            assert shapes_of(linalg.svd(A, full_matrices=False)) == [left, values, right]
            assert shapes_of(linalg.svdvals(A.detach())) == [values]
            assert shapes_of(linalg.qr(A)) == [left, right]
            assert shapes_of(torch.geqrf(A)) == [A.shape, values]
            assert shapes_of(linalg.pinv(A)) == [(*batch, n, m)]
        A = torch.empty(VAST, 0, 0)
        for decompose in (linalg.eig, linalg.eigh):
            assert shapes_of(decompose(A)) == [(VAST, 0), A.shape]
        assert linalg.eigvals(A).shape == linalg.eigvalsh(A).shape == (VAST, 0)
        assert linalg.matrix_rank(torch.empty(0, VAST)) == 0
        assert linalg.matrix_norm(torch.empty(0, VAST), "nuc") == 0
        assert torch.svd_lowrank(torch.empty(0, 5, 3), 2, niter=VAST)[1].shape == (0, 2)


@isolated
def test_loops_over_empty_sizes():
    with capped():
        assert torch.diff(torch.empty(0, VAST), VAST - 2).shape == (0, 2)
        assert torch.empty(VAST, 0).fill_diagonal_(1, wrap=True).shape == (VAST, 0)
        assert torch.unique(torch.empty(0, VAST), dim=0).shape == (0, VAST)
        assert torch.mvlgamma(torch.empty(0), VAST).shape == (0,)
        assert torch.tril_indices(VAST, 0).shape == (2, 0)
        assert torch.triu_indices(VAST, 2).tolist() == [[0, 0, 1], [0, 1, 1]]
        assert torch.tril_indices(VAST, 2, 1 - VAST).tolist() == [[VAST - 1], [0]]
        assert torch.combinations(torch.ones(3), VAST).shape == (0, VAST)
        assert torch.empty(0, VAST).renorm(2, 1, 1).shape == (0, VAST)
        spectra = torch.empty(0, VAST, requires_grad=True)
        assert torch.autograd.grad(fft.irfft(spectra).sum(), spectra)[0].shape == (0, VAST)


@isolated
def test_vast_counts_are_refused():
    long = torch.ones(1).expand(VAST)
    with capped():
        for call in [
            lambda: torch.mvlgamma(torch.ones(2), VAST),
            lambda: torch.mvlgamma(torch.ones(2), 2**64),
            lambda: torch.polygamma(2**64, torch.ones(2)),
            lambda: torch.combinations(torch.ones(100), 10),
            lambda: torch.combinations(torch.ones(100), 50),
            lambda: torch.combinations(long, VAST // 2),
            lambda: torch.combinations(torch.ones(2), VAST, with_replacement=True),
            lambda: torch.cdist(long[:, None], torch.ones(1, 1), p=1),
            lambda: torch.pdist(torch.empty(2**24, 0)),
            lambda: torch.histogramdd(torch.empty(0, 2**26), 2),
        ]:
            with pytest.raises((RuntimeError, ValueError)):
                call()
        with pytest.raises(IndexError, match="does not fit"):
            AffineTransform(0, 1, event_dim=10**8).log_abs_det_jacobian(long[:1], long[:1])
