"""The errors for what Rushlight lacks, with the reason where that is out of scope."""

_OUT_OF_SCOPE = {
    "GPUs and other accelerators": "accelerator backends cuda mps mtia numa xpu _lazy",
    "collectives": "distributed nn.parallel _C._distributed_c10d _C._distributed_rpc",
    "quantised tensors": "ao quantization nn.intrinsic nn.qat nn.quantizable nn.quantized",
    "nested tensors": "nested",
    "TorchScript files": "jit package utils.mobile_optimizer _jit_internal",
    "export": "export nativert onnx _export",
    "PyTorch's compiler": "fx.experimental fx.passes nn.attention.flex_attention utils._sympy "
    "_decomp _dynamo _higher_order_ops _inductor _logging _prims _prims_common _refs _subclasses",
}


def excluded_subject(name: str) -> str | None:
    for subject, packages in _OUT_OF_SCOPE.items():
        if any(f"{name}.".startswith(f"{package}.") for package in packages.split()):
            return subject
    return None


class NoDevice(NotImplementedError, AssertionError):
    """Also what PyTorch's CPU build raises for a GPU."""


class NoProcessGroup(NotImplementedError, AssertionError, ValueError):
    """Also what PyTorch raises for a collective while there is no process group."""


class Hidden(AttributeError, NotImplementedError):
    """The lookup of a function that we lack, for a `try` that may expect either."""


def refusal(name: str) -> NotImplementedError:
    """The error for a use of `torch.<name>`."""
    errors = {"cuda": NoDevice, "xpu": NoDevice, "distributed": NoProcessGroup}
    subject = excluded_subject(name)
    reason = f"Rushlight runs on one machine's CPU, without {subject}" if subject else None
    return errors.get(name.partition(".")[0], NotImplementedError)(
        f"torch.{name} is not available: {reason or 'Rushlight does not implement it'}"
    )
