"""Downloading weights, and loading models from repositories that have a hubconf.py."""

from urllib.parse import urlparse

from .. import serialization as _serialization  # a package must load before its parts
from .._base.stored_names import publish
from ._downloads import (
    HASH_REGEX,
    _get_torch_home,
    download_url_to_file,
    get_dir,
    load_state_dict_from_url,
    set_dir,
)
from ._progress import tqdm
from ._repositories import help, load
from ._repositories import list_entries as list

list.__name__ = list.__qualname__ = "list"
publish(globals())
