"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from .. import _C, fft
from .._C import Tensor
from .._core.define import exported
from .._dispatch.conditions import anywhere

# Below this, the overlapped squares of a window are taken to be zero.
_LEAST_ENVELOPE = 1e-11


def _framing(
    name: str,
    like: Tensor,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | None,
) -> tuple[int, int, Tensor]:
    """The hop, the window's length, and the window in the middle of `n_fft` points."""
    hop = n_fft // 4 if hop_length is None else hop_length
    length = n_fft if win_length is None else win_length
    if hop <= 0 or not 0 < length <= n_fft:
        raise RuntimeError(
            f"{name}: expected hop_length > 0 and 0 < win_length <= n_fft, but got "
            f"hop_length={hop}, win_length={length} and n_fft={n_fft}"
        )
    if window is None:
        window = like.new_ones(length, dtype=like.dtype.to_real())
    elif window.shape != (length,):
        raise RuntimeError(f"{name}: win_length is {length}, but window is {list(window.shape)}")
    return hop, length, _padded(window, (n_fft - length) // 2, (n_fft - length + 1) // 2)


def _padded(input: Tensor, before: int, after: int, mode: str = "constant") -> Tensor:
    if before == after == 0:
        return input
    if mode == "constant":
        return _C.constant_pad_nd(input, (before, after))
    rows = input.reshape(1, -1, input.size(-1))
    return _C._pad_with_input(rows, (before, after), mode).view(*input.shape[:-1], -1)


@exported(autocast="float32")
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """The spectra of windowed frames of a signal or a batch, as frequencies x frames.

    Frame `t` starts at sample `t * hop_length`, or is centred on it if `center`. With
    `align_to_window`, it is the window and not the frame that starts there.
    """
    is_inexact = input.is_floating_point() or input.is_complex()
    if input.dim() not in (1, 2) or not is_inexact or input.numel() == 0:
        raise RuntimeError(
            f"stft: expected a floating point or complex signal, or a batch, but got {input.dtype} "
            f"with shape {list(input.shape)}"
        )
    hop, length, window = _framing("stft", input, n_fft, hop_length, win_length, window)
    is_complex = input.is_complex() or window.is_complex()
    if return_complex is None and not is_complex:
        raise RuntimeError("stft: return_complex must be given for a real input")
    if is_complex and onesided:
        raise RuntimeError("stft: a complex input or window has no onesided spectrum")
    if center and align_to_window is not None:
        raise RuntimeError("stft: align_to_window needs center=False")
    if center:
        input = _padded(input, n_fft // 2, n_fft // 2, pad_mode)
    elif align_to_window:
        input = _padded(input, (n_fft - length) // 2, (n_fft - length + 1) // 2)
    if input.size(-1) < n_fft:
        raise RuntimeError(f"stft: n_fft={n_fft} is longer than the {input.size(-1)} samples")
    transform = fft.fft if is_complex or onesided is False else fft.rfft
    spectra = transform(input.unfold(-1, n_fft, hop) * window, norm="ortho" if normalized else None)
    return _C.view_as_real(spectra.mT) if return_complex is False else spectra.mT


def _overlap_add(frames: Tensor, hop: int) -> Tensor:
    count, length = frames.shape[-2:]
    places = _C.arange(length + hop * (count - 1), device=frames.device)
    signal = frames.new_zeros(*frames.shape[:-2], len(places))
    return signal.index_add(-1, places.unfold(0, length, hop).flatten(), frames.flatten(-2))


@exported()
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose `stft` is nearest to `input`, cut or padded with zeros to `length`."""
    if input.dim() not in (2, 3) or not input.is_complex() or input.numel() == 0:
        raise RuntimeError(
            f"istft: expected complex frequencies x frames, or a batch, but got {input.dtype} "
            f"with shape {list(input.shape)}"
        )
    hop, window_length, window = _framing("istft", input, n_fft, hop_length, win_length, window)
    onesided = input.size(-2) != n_fft if onesided is None else onesided
    bins = n_fft // 2 + 1 if onesided else n_fft
    if input.size(-2) != bins or hop > window_length:
        raise RuntimeError(
            f"istft: expected {bins} frequencies and hop_length <= win_length, but got "
            f"{input.size(-2)}, hop_length={hop} and win_length={window_length}"
        )
    if onesided if return_complex else window.is_complex():
        raise RuntimeError(
            "istft: return_complex must be False for a onesided input and True for a complex window"
        )
    if length is not None and length < 0:
        raise RuntimeError(f"istft: length cannot be negative, but got {length}")
    transform = fft.ifft if return_complex else fft.irfft
    frames = transform(input.mT, n_fft, norm="ortho" if normalized else None) * window
    signal = _overlap_add(frames, hop)
    envelope = _overlap_add((window * window).expand(input.size(-1), n_fft), hop)
    start = n_fft // 2 if center else 0
    kept = slice(start, len(envelope) - start if length is None else start + length)
    if anywhere(envelope[kept].abs() < _LEAST_ENVELOPE):
        raise RuntimeError("istft: the overlapped windows leave a gap, so there is no inverse")
    signal = signal[..., kept] / envelope[kept]
    return signal if length is None else _padded(signal, 0, length - signal.size(-1))
