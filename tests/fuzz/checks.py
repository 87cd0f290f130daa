"""Makes a call with random arguments, and checks what must hold whatever they were."""

import contextlib
import gc
import logging
import signal
import warnings

from fuzz.values import Values

import rushlight as torch

LARGEST_RESULT_TO_READ = 100_000
SECONDS_BEFORE_INTERRUPT = 0.25

logger = logging.getLogger("fuzz")


class Finding(BaseException):
    pass


class Interrupted(BaseException):
    pass


def interrupt(*_):
    raise Interrupted


@contextlib.contextmanager
def interruptible():
    """A call that Ctrl-C would stop, such as 2**62 turns of a Python loop, is not a hang."""
    signal.signal(signal.SIGVTALRM, interrupt)
    with contextlib.suppress(Interrupted):
        try:
            # It repeats, since a finaliser would swallow it.
            signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_BEFORE_INTERRUPT, 0.05)
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def unless_refused(work):
    """The result, or None. A refused call may hold all of memory until this returns."""
    try:
        return work()
    except SystemError as error:
        raise Finding(repr(error)) from error
    except (MemoryError, Interrupted):
        return None
    except Exception as error:
        log("refused", error)
        return None


@contextlib.contextmanager
def meddling_from_afar(values):
    """Lets warnings, and sometimes the cycle collector, disturb the operands."""

    def meddle(*_):
        with contextlib.suppress(Exception):
            values.disturb()

    def meddle_at_times(phase, _):
        if phase == "start" and values.chance(0.2):
            meddle()
        if values.reader.is_spent():
            gc.set_threshold(*thresholds)

    thresholds, callbacks = gc.get_threshold(), gc.callbacks[:]
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = meddle
        try:
            if values.chance(0.05):
                gc.collect(0)
                gc.callbacks.append(meddle_at_times)
                gc.set_threshold(1, 1 << 30, 1 << 30)
            yield
        finally:
            gc.callbacks[:] = callbacks
            gc.set_threshold(*thresholds)


def describe(value, depth=0):
    if isinstance(value, torch.Tensor):
        notes = " meta" * value.is_meta + " conj" * value.is_conj() + " grad" * value.requires_grad
        return (
            f"<{str(value.dtype).rpartition('.')[2]} {list(value.shape)}/{value.stride()}{notes}>"
        )
    if isinstance(value, list | tuple) and depth < 4:
        return "[" + ", ".join(describe(item, depth + 1) for item in value[:12]) + "]"
    return ascii(value)


def log(label, shown):
    if logger.isEnabledFor(logging.INFO):
        logger.info("%s: %s", label, describe(shown))


def tensors_in(result):
    parts = result if isinstance(result, list | tuple) else [result]
    return [part for part in parts[:8] if isinstance(part, torch.Tensor)]


def check_geometry(tensor):
    if tensor.layout is not torch.strided:
        return check_geometry(tensor._values() if tensor.is_sparse else tensor.values())
    sizes, strides = tensor.shape, tensor.stride()
    if min((*sizes, *strides, tensor.storage_offset())) < 0:
        raise Finding(f"negative geometry: {describe(tensor)}")
    last = tensor.storage_offset() + sum((n - 1) * s for n, s in zip(sizes, strides, strict=True))
    if all(sizes) and (last + 1) * tensor.itemsize > tensor.untyped_storage().nbytes():
        raise Finding(f"reaches past its storage: {describe(tensor)}")


def differentiate(values, results):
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
        values.tensors += grads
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


def attempt(maker, reader):
    """Whether the call that `maker` builds from the reader's choices was accepted."""
    values, results = Values(reader), None
    torch.manual_seed(reader.below(256))
    function, args, kwargs = maker(values)
    log(getattr(function, "__qualname__", "call"), [*args, *kwargs.items()])
    hooks = contextlib.nullcontext()
    if values.differentiates and values.chance(0.15):
        hooks = torch.autograd.graph.saved_tensors_hooks(values.pack, values.unpack)
        log("with hooks for saved tensors", [])
    with interruptible():
        with hooks, meddling_from_afar(values):
            results = unless_refused(lambda: tensors_in(function(*args, **kwargs)))
        for tensor in values.tensors + (results or []):
            if isinstance(tensor, torch.Tensor):
                check_geometry(tensor)
        unless_refused(lambda: differentiate(values, results or []))
    return results is not None
