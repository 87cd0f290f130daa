"""Top-level operations that few programs use, whose code loads when one is first called."""

from __future__ import annotations

from ._core.define import attach, composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _load(module: str, name: str) -> Any:
    return getattr(__import__(f"_composite.deferred.{module}", globals(), None, [name], 1), name)


def _defer(module: str, name: str, doc: str) -> None:
    def operation(*args: Any, **kwargs: Any) -> Any:
        return _load(module, name)(*args, **kwargs)

    attach(operation, __doc__=doc, load_definition=lambda: _load(module, name))
    composite(name=name, method=False)(operation)


for _name in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
    _defer("recurrent", _name, "Recurrent layers over a dense or packed batch, with given weights.")
    _defer("recurrent", f"{_name}_cell", "One step of a recurrent layer, with given weights.")
_defer("sequences", "ctc_loss", "`nn.functional.ctc_loss`, with `reduction` as for `kl_div`.")
_defer("sequences", "embedding_bag", "`nn.functional.embedding_bag`, and how the bags were formed.")


# Unless the definition names `axis`, that keyword is taken for NumPy's spelling of `dim`.
def _segment_reduce(*args: Any, axis: int = 0, **kwargs: Any) -> Any:
    """The sum, mean, product or extreme of each run of `lengths` along `axis`."""
    return _load("segments", "segment_reduce")(*args, axis=axis, **kwargs)


attach(_segment_reduce, load_definition=lambda: _load("segments", "segment_reduce"))
composite(name="segment_reduce", method=False)(_segment_reduce)
