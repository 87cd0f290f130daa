"""Calls operations with random arguments, and reports crashes, hangs and broken tensors.

    python tests/robustness/fuzz.py --calls 100000 --seed 1 [--only REGEX]
    python tests/robustness/fuzz.py --seed 1 --replay 4711

A call depends only on the options and its number. Calls run in a child process under a cap
on memory and time, and a new child carries on after a finding. A long call that a signal
interrupts, such as 2**62 iterations of a Python loop, is listed but is no finding.
"""

import argparse
import contextlib
import mmap
import os
import random
import re
import resource
import signal
import sys
import traceback
import warnings

from fuzz_calls import all_makers
from fuzz_values import Values

import rushlight as torch

SPARE_MEMORY = 512 << 20
LARGEST_RESULT_TO_READ = 100_000
BROKEN_RULE = 3


class Finding(BaseException):
    pass


class Interrupted(BaseException):
    pass


def interrupt(*_):
    raise Interrupted


@contextlib.contextmanager
def refusals_allowed():
    try:
        yield
    except SystemError as error:
        raise Finding(repr(error)) from error
    except Exception:
        pass


def describe(value, depth=0):
    if isinstance(value, torch.Tensor):
        notes = " meta" * value.is_meta + " conj" * value.is_conj() + " grad" * value.requires_grad
        return (
            f"<{str(value.dtype).rpartition('.')[2]} {list(value.shape)}/{value.stride()}{notes}>"
        )
    if isinstance(value, list | tuple) and depth < 4:
        return "[" + ", ".join(describe(item, depth + 1) for item in value[:12]) + "]"
    return ascii(value)


def tensors_in(result):
    parts = result if isinstance(result, list | tuple) else [result]
    return [part for part in parts[:8] if isinstance(part, torch.Tensor)]


def check_geometry(tensor):
    sizes, strides = tensor.shape, tensor.stride()
    if min((*sizes, *strides, tensor.storage_offset())) < 0:
        raise Finding(f"negative geometry: {describe(tensor)}")
    last = tensor.storage_offset() + sum((n - 1) * s for n, s in zip(sizes, strides, strict=True))
    if all(sizes) and (last + 1) * tensor.itemsize > tensor.untyped_storage().nbytes():
        raise Finding(f"reaches past its storage: {describe(tensor)}")


def differentiate(values, results, log):
    inputs = [tensor for tensor in values.tensors if tensor.requires_grad]
    for order in (1, 2):
        outputs = [r for r in results if r.numel() < LARGEST_RESULT_TO_READ]
        results = [r for r in outputs if r.requires_grad]
        if not results or not inputs:
            return
        values.wildness, operands = 0, values.tensors[:]
        grads = [
            values.tensor(r.shape, r.dtype) if 0 < r.numel() < 1000 else torch.ones_like(r)
            for r in results
        ]
        if values.chance(0.4):
            values.tensors = operands + outputs
            values.disturb()
            log("disturbed", values.tensors)
        if values.chance(0.15):
            values.tensors = grads[:]
            results.append(results[0] + 0)
            grads.append(grads[0])
            results[-1].register_hook(lambda _: values.disturb())
            log("a hook disturbs the gradients", [])
        again = order == 1 and values.chance(0.3)
        log(f"backward, create_graph={again}", grads)
        results = tensors_in(
            torch.autograd.grad(results, inputs, grads, create_graph=again, allow_unused=True)
        )
        for gradient in results:
            check_geometry(gradient)


def run_call(makers, options, number, verbose=False):
    """Whether the call was accepted."""

    def log(label, shown):
        if verbose:
            print(f"  {label}: {describe(shown)}"[:700], flush=True)

    name, maker = makers[number % len(makers)]
    values = Values(random.Random(f"{options.seed} {number}"), options.known_faults)
    torch.manual_seed(number)
    function, args, kwargs = maker(values)
    log(f"{name} {getattr(function, '__name__', '')}", [*args, *kwargs.items()])
    results = None
    hooks = contextlib.nullcontext()
    if values.differentiates and values.chance(0.15):
        hooks = torch.autograd.graph.saved_tensors_hooks(values.pack, values.unpack)
        log("with hooks for saved tensors", [])
    with refusals_allowed(), hooks:
        results = tensors_in(function(*args, **kwargs))
    for tensor in values.tensors + (results or []):
        if isinstance(tensor, torch.Tensor):
            check_geometry(tensor)
    with refusals_allowed():
        differentiate(values, results or [], log)
    return results is not None


def in_child(work):
    """Runs `work` under the memory cap, and says what went wrong, if anything did."""
    sys.stdout.flush()
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code >= 0:
            return code and "broken rule"
        return "hang" if code == -signal.SIGPROF else signal.Signals(-code).name
    code = 0
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if sys.platform == "linux":
            with open("/proc/self/statm") as status:
                cap = int(status.read().split()[0]) * mmap.PAGESIZE + SPARE_MEMORY
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        work()
    except BaseException:
        traceback.print_exc(limit=-2)
        code = BROKEN_RULE
    os._exit(code)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for the names to call")
    parser.add_argument("--seconds", type=float, default=2, help="of CPU time for one call")
    parser.add_argument("--replay", type=int, help="run one call in this process, and show it")
    parser.add_argument("--known-faults", action="store_true", help="see docs/limits.md")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # Loading SciPy would exceed both caps.
    with contextlib.suppress(ImportError):
        import scipy.linalg
        import scipy.special  # noqa: F401
    torch.set_num_threads(1)
    makers = [maker for maker in all_makers() if re.search(options.only, maker[0])]
    if options.replay is not None:
        run_call(makers, options, options.replay, verbose=True)
        return 0

    # The number of the running call, and how many were accepted.
    progress = memoryview(mmap.mmap(-1, 16)).cast("q")
    failed = set()
    signal.signal(signal.SIGVTALRM, interrupt)

    def run_timed(number, verbose=False):
        signal.setitimer(signal.ITIMER_VIRTUAL, options.seconds / 4)
        signal.setitimer(signal.ITIMER_PROF, options.seconds)
        try:
            return run_call(makers, options, number, verbose)
        except Interrupted:
            print(f"interrupted call {number}, to {makers[number % len(makers)][0]}", flush=True)
            return False

    def run_the_rest():
        for number in range(progress[0], options.calls):
            progress[0] = number
            if makers[number % len(makers)][0] not in failed:
                progress[1] += run_timed(number)

    while problem := in_child(run_the_rest):
        name = makers[progress[0] % len(makers)][0]
        print(f"{problem} in call {progress[0]}, to {name}")
        failed.add(name)
        if not in_child(lambda: run_timed(progress[0], verbose=True)):
            print("  it passes alone, so an earlier call may have damaged memory")
        progress[0] += 1
    print(f"{options.calls} calls, {progress[1]} accepted, {len(failed)} findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
