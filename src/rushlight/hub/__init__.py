"""Checkpoints and repositories of models, downloaded once into the same cache as PyTorch's."""

from ._downloads import (
    HASH_REGEX,
    _get_torch_home,
    download_url_to_file,
    get_dir,
    load_state_dict_from_url,
    set_dir,
)
from ._downloads import tqdm as tqdm
from ._repositories import help, list, load

__all__ = [
    "download_url_to_file", "get_dir", "help", "list", "load", "load_state_dict_from_url",
    "set_dir",
]  # fmt: skip
