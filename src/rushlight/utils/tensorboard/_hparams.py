"""The summaries that put a run in TensorBoard's table of hyperparameters."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.struct_pb2 import Value
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

import rushlight

from ._values import as_number, summary_of


def _encode(name: str, value: object) -> Value:
    if isinstance(value, str):
        return Value(string_value=value)
    # A bool is a number, as in PyTorch, so that runs of both libraries share a column.
    if isinstance(value, numbers.Real | np.bool_ | rushlight.Tensor):
        return Value(number_value=as_number(value, f"the hyperparameter {name!r}"))
    raise ValueError(
        f"the hyperparameter {name!r} must be a number, a str or a tensor, "
        f"not {type(value).__name__}"
    )


def _describe(name: str, value: Value, domain: Sequence[Any] | None) -> api_pb2.HParamInfo:
    is_text = value.HasField("string_value")
    info = api_pb2.HParamInfo(
        name=name, type="DATA_TYPE_STRING" if is_text else "DATA_TYPE_FLOAT64"
    )
    if domain is not None:
        if isinstance(domain, str) or any(isinstance(each, str) != is_text for each in domain):
            raise TypeError(f"the domain of {name!r} must list values of its type, not {domain!r}")
        info.domain_discrete.values.extend(_encode(name, each) for each in domain)
    return info


def hparams(
    hparam_dict: Mapping[str, Any] | None = None,
    metric_dict: Mapping[str, Any] | None = None,
    hparam_domain_discrete: Mapping[str, Sequence[Any]] | None = None,
) -> tuple[Summary, Summary, Summary]:
    """The experiment's columns, this run's values, and its end. A value of None is left blank.

    Only the keys of `metric_dict` matter: they are tags of scalars, which are logged separately.
    """
    if not isinstance(hparam_dict, Mapping) or not isinstance(metric_dict, Mapping):
        kinds = type(hparam_dict).__name__, type(metric_dict).__name__
        raise TypeError(f"hparam_dict and metric_dict must be dictionaries, not {kinds}")
    domains = hparam_domain_discrete or {}
    if not isinstance(domains, Mapping) or not domains.keys() <= hparam_dict.keys():
        raise TypeError(f"hparam_domain_discrete must map hyperparameters to lists: {domains!r}")
    values = {name: _encode(name, each) for name, each in hparam_dict.items() if each is not None}
    experiment = api_pb2.Experiment(
        hparam_infos=[_describe(name, value, domains.get(name)) for name, value in values.items()],
        metric_infos=[{"name": {"tag": tag}} for tag in metric_dict],
    )

    def pack(tag: str, **data: object) -> Summary:
        return summary_of(tag, metadata=metadata.create_summary_metadata(HParamsPluginData(**data)))

    return (
        pack(metadata.EXPERIMENT_TAG, experiment=experiment),
        pack(metadata.SESSION_START_INFO_TAG, session_start_info={"hparams": values}),
        pack(metadata.SESSION_END_INFO_TAG, session_end_info={"status": "STATUS_SUCCESS"}),
    )
