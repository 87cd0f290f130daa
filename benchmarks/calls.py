"""Times the calls that numerical programs make in inner loops, on small tensors, beside PyTorch.

A call passes at 8 times PyTorch's speed, or within 3 times the floor: the cost of a C function
that only returns a new object.
"""

import argparse
import math
import statistics
import sys
import timeit

import torch
from timing import time_rounds

import rushlight
from rushlight.utils.cpp_extension import load_inline

SPEED_UP, FLOORS, ROUNDS, ROUND_SECONDS = 8, 3, 5, 0.002
FLOOR = """
#include <Python.h>
static PyObject* make(PyObject*, PyObject* const*, Py_ssize_t) {
  return PyFloat_FromDouble(0);
}
static PyMethodDef methods[] = {{"make", (PyCFunction)(void*)make, METH_FASTCALL}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "floor", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_floor() { return PyModule_Create(&definition); }
"""
SETUP = """
v = torch.rand(8) + 0.5; u = torch.rand(8); m = torch.rand(4, 4); q = torch.rand(4)
s = torch.tensor(2.0); w = torch.rand(8); c = torch.rand(3); b = torch.rand(2, 4, 4); d = v.double()
k = torch.tensor(1); i = torch.tensor([3, 0, 2]); j = i[:1].expand(4, 1).clone(); mask = v > 1
f64 = torch.float64
"""
CALLS = """
v - u; v / u; 2 * v; 1 + v; 1 / v; 1 - v; -v; v ** 2; v ** u; v % 0.3; v // 0.3; v < u; v >= 1
v == u; mask & mask; mask | mask; ~mask; s * s; v * s; w.mul_(1); w.sub_(u, alpha=0)
w.lerp_(u, 0.1); w.fill_(1); w.zero_(); w.copy_(u); w.clamp_(0, 1); w.addcmul_(u, v, value=0)
w.uniform_(); w.normal_(); v.abs(); v.exp(); v.log(); v.log1p(); v.expm1(); v.sqrt(); v.rsqrt()
v.square(); v.reciprocal(); v.sin(); v.cos(); v.sigmoid(); v.relu(); v.sign(); v.ceil(); v.floor()
v.round(); v.erf(); v.pow(3); v.isfinite(); v.isnan(); v.clamp(min=1); torch.atan2(v, u)
torch.hypot(v, u); torch.maximum(v, u); torch.min(v, u); torch.nextafter(v, u)
torch.lerp(v, u, 0.5); v.masked_fill(mask, 0); torch.where(mask, v, 0.0); v.mean(); m.sum(0)
m.sum(-1, keepdim=True); v.prod(); v.max(); v.min(); m.max(1); m.amax(0); v.argmin()
m.argmax(dim=1); v.std(); v.var(); v.norm(); torch.linalg.norm(m, dim=1); mask.all(); mask.any()
v.cumsum(0); m.log_softmax(-1); m.logsumexp(-1); v.median(); v.sort(); v.topk(3); v.argsort()
i.unique(); torch.quantile(v, 0.9); torch.bincount(i); torch.equal(v, u); torch.allclose(v, u)
m @ q; v @ u; torch.dot(v, u); torch.outer(q, q); b @ b; torch.addmm(m, m, m); torch.kron(m, m)
m.trace(); torch.einsum("ij,j->i", m, q); torch.linalg.cross(c, c); m.T; m.mT; m.t()
m.transpose(0, 1); b.permute(2, 0, 1); m.reshape(-1); m.flatten(); v.view_as(u); j.squeeze()
q.expand(3, 4); m.diagonal(); v.narrow(0, 1, 3); m.unbind(); v.split(4); v.chunk(2); v.detach()
v.data; torch.as_strided(v, (2, 2), (2, 1)); v.clone(); m.t().contiguous(); v.flip(0); v.roll(1)
q.repeat(2); torch.diag(q); m.tril(); m.gather(1, j); m.index_select(0, i); m.scatter(1, j, 1.0)
mask.nonzero(); torch.meshgrid(q, q, indexing="ij"); torch.cartesian_prod(q, q); v[1:]; m[:, 0]
m[..., None]; m[1, 2]; v[mask]; m[:, i]; v[k]; m[0] = q; w[2:4] = 1.0; w[mask] = 0.0; list(m)
d.float(); v.long(); v.to(f64); v.type_as(d); v.cpu(); s.item(); v.tolist(); float(s); bool(s)
int(k); len(v); m.shape; m.size(0); m.ndim; m.dim(); m.numel(); v.dtype; v.device; v.requires_grad
v.is_contiguous(); torch.is_tensor(v); torch.zeros(4); torch.ones(2, 2); torch.full((3,), 0.5)
torch.zeros_like(v); torch.ones_like(v); v.new_zeros(3); v.new_tensor(1.0); torch.tensor(0.5)
torch.as_tensor(v); torch.eye(4); torch.arange(8); torch.linspace(0, 1, 8); torch.rand(4)
torch.randn_like(v); torch.randint(5, (4,)); torch.multinomial(v, 1)
"""


def measure(call: str, spaces: list[dict[str, object]]) -> list[list[float]]:
    """Seconds per call in each namespace, from rounds that alternate between them."""
    timers = [timeit.Timer(call, globals=names) for names in spaces]
    return time_rounds(timers, ROUNDS, ROUND_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only calls that contain this")
    wanted = parser.parse_args().k
    spaces: list[dict[str, object]] = [{"torch": torch}, {"torch": rushlight}]
    for library, names in zip((torch, rushlight), spaces, strict=True):
        library.set_num_threads(1)
        library.manual_seed(0)
        exec(SETUP, names)
    floor_module = load_inline("floor", FLOOR, no_implicit_headers=True)
    floor = min(measure("floor.make(0)", [{"floor": floor_module}])[0])
    ratios, failed = [], []
    print(f"{'ns per call':44}{'PyTorch':>9}{'Rushlight':>11}")
    for call in (
        call for line in CALLS.splitlines() for call in line.split("; ") if call and wanted in call
    ):
        theirs, ours = measure(call, spaces)
        ratios.append(statistics.median(a / b for a, b in zip(theirs, ours, strict=True)))
        if ratios[-1] < SPEED_UP and min(ours) > FLOORS * floor:
            failed.append(call)
        print(
            f"{call:44}{min(theirs) * 1e9:9.0f}{min(ours) * 1e9:11.0f}{ratios[-1]:8.1f}x",
            "slow" * (call in failed),
        )
    mean = math.exp(statistics.fmean(map(math.log, ratios)))
    print(
        f"{len(ratios) - len(failed)}/{len(ratios)} pass; {mean:.1f}x PyTorch; "
        f"the floor is {floor * 1e9:.0f} ns"
    )
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
