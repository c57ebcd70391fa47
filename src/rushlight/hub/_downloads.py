"""The cache of downloads. A file is there whole and checked, or not at all."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import zipfile
from typing import Any
from urllib.parse import urlparse
from urllib.request import Request, urlopen

from ..serialization import load
from ..serialization._destination import writing_to
from ._progress import tqdm

HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")
# Unasked, only what could hardly be anything else is taken for a hash: not "-2." or a date.
_EVIDENT_HASH = re.compile(r"-(?=\d*[a-f])([a-f0-9]{8,64})\.")
PATIENCE_SECONDS = 120  # for a server that sends nothing
_chosen_folder: list[str] = []


def _get_torch_home() -> str:
    cache = os.path.join(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "torch")
    return os.path.expanduser(os.environ.get("TORCH_HOME", cache))


def get_dir() -> str:
    """The folder for downloads: that of set_dir(), or `hub` in $TORCH_HOME or ~/.cache/torch."""
    return _chosen_folder[0] if _chosen_folder else os.path.join(_get_torch_home(), "hub")


def set_dir(d: str | os.PathLike[str]) -> None:
    """Choose the folder for downloads."""
    _chosen_folder[:] = [os.path.expanduser(d)]


def download_url_to_file(
    url: str, dst: str | os.PathLike[str], hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Fetch a file, whose SHA-256 must start with any `hash_prefix`. A failure spares `dst`."""
    request = Request(url, headers={"User-Agent": "torch.hub"})
    digest, received = hashlib.sha256(), 0
    with urlopen(request, timeout=PATIENCE_SECONDS) as response:
        size = int(length) if (length := response.headers.get("Content-Length")) else None
        bar = tqdm(total=size, disable=not progress, unit="B", unit_scale=True, unit_divisor=1024)
        with bar, writing_to(os.path.expanduser(dst)) as file:
            while chunk := response.read(1 << 17):
                digest.update(chunk)
                received += file.write(chunk)
                bar.update(len(chunk))
            if size not in (None, received):
                raise ConnectionError(f"the download of {url} ended at {received} of {size} bytes")
            if not digest.hexdigest().startswith(hash_prefix or ""):
                raise _WrongHash(
                    f"invalid hash value for {url}: expected {hash_prefix!r}, but its SHA-256 is "
                    f"{digest.hexdigest()!r}"
                )


class _WrongHash(RuntimeError):
    pass


def _loaded(path: str, map_location: Any, weights_only: bool) -> Any:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if len(members := archive.infolist()) == 1:  # an old checkpoint, compressed by hand
                path = archive.extract(members[0], os.path.dirname(path))
    return load(path, map_location=map_location, weights_only=weights_only)


def load_state_dict_from_url(
    url: str,
    model_dir: str | os.PathLike[str] | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool | None = None,
    file_name: str | None = None,
    weights_only: bool = False,
) -> Any:
    """Load a checkpoint, which is downloaded into `model_dir` unless it is there.

    A name such as `net-1a2b3c4d.pt` holds the start of the file's SHA-256, which is checked unless
    `check_hash` is False. With True, shorter hashes and those of digits alone are checked too.
    """
    folder = os.path.join(get_dir(), "checkpoints") if model_dir is None else model_dir
    if not (name := file_name or os.path.basename(urlparse(url).path)):
        raise ValueError(f"load_state_dict_from_url(): {url} names no file; give a file_name")
    os.makedirs(folder, exist_ok=True)
    if not os.path.exists(path := os.path.join(folder, name)):
        found = (HASH_REGEX if check_hash else _EVIDENT_HASH).search(name)
        prefix = found[1] if found and check_hash in (None, True) else None
        print(f'Downloading: "{url}" to {path}', file=sys.stderr)
        try:
            download_url_to_file(url, path, prefix, progress)
        except _WrongHash as error:
            error.add_note(f"If {prefix!r} in the name is no hash, pass check_hash=False.")
            raise
    return _loaded(path, map_location, weights_only)
