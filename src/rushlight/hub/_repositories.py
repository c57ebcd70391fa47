"""Models from a repository on GitHub or in a folder, through the functions of its hubconf.py."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from ._downloads import PATIENCE_SECONDS, download_url_to_file, get_dir

_SITE, _API = "https://github.com", "https://api.github.com"
_TRUSTED_OWNERS = ("facebookincubator", "facebookresearch", "fairinternal", "pytorch")


def _folder(owner: str, name: str, ref: str) -> Path:
    return Path(get_dir(), f"{owner}_{name}_{ref.replace('/', '_')}")


def _default_branch(owner: str, name: str) -> str:
    for branch in ("main", "master"):
        if _folder(owner, name, branch).exists():
            return branch
    try:
        urlopen(f"{_SITE}/{owner}/{name}/tree/main/", timeout=PATIENCE_SECONDS).close()
    except HTTPError as error:
        if error.code != 404:
            raise
        return "master"
    except URLError as error:
        raise RuntimeError(
            f"{owner}/{name} is not in {get_dir()}, and cannot be fetched"
        ) from error
    return "main"


def _check_is_own(owner: str, name: str, ref: str) -> None:
    """GitHub serves a fork's commits under the name of the repository that it came from."""
    for kind in ("branches", "tags"):
        for page in itertools.count(1):
            request = Request(f"{_API}/repos/{owner}/{name}/{kind}?per_page=100&page={page}")
            if token := os.environ.get("GITHUB_TOKEN"):
                request.add_unredirected_header("Authorization", f"token {token}")
            with urlopen(request, timeout=PATIENCE_SECONDS) as response:
                rows = json.load(response)
            if any(row["name"] == ref or row["commit"]["sha"].startswith(ref) for row in rows):
                return
            if len(rows) < 100:
                break
    raise ValueError(
        f"{ref!r} is no branch or tag of {owner}/{name}. If it is a commit that you trust, pass "
        "skip_validation=True."
    )


def _check_trust(owner: str, name: str, trust_repo: bool | str) -> None:
    record, entry = Path(get_dir(), "trusted_list"), f"{owner}_{name}"
    is_known = owner in _TRUSTED_OWNERS or (record.exists() and entry in record.read_text().split())
    if trust_repo is not True and (trust_repo is False or not is_known):
        answer = input(f"Loading {owner}/{name} runs its code. Trust it from now on (y/N)? ")
        if answer.strip().lower() not in ("y", "yes"):
            raise PermissionError(f"{owner}/{name} is not trusted; trust_repo=True would trust it")
    if not is_known:
        with record.open("a") as file:
            print(entry, file=file)


def _fetched(
    github: str, force_reload: bool, skip_validation: bool, trust_repo: bool | str, verbose: bool
) -> Path:
    if not (found := re.fullmatch(r"([\w.-]+)/([\w.-]+)(?::(\S+))?", github)):
        raise ValueError(f"a repository is 'owner/name' or 'owner/name:ref', not {github!r}")
    if trust_repo not in (True, False, "check"):
        raise ValueError(f"trust_repo must be True, False or 'check', not {trust_repo!r}")
    os.makedirs(get_dir(), exist_ok=True)
    owner, name = found[1], found[2]
    folder = _folder(owner, name, ref := found[3] or _default_branch(owner, name))
    if not folder.exists() or trust_repo != "check":
        _check_trust(owner, name, trust_repo)
    if folder.exists() and not force_reload:
        if verbose:
            print(f"Using cache found in {folder}", file=sys.stderr)
        return folder
    if not skip_validation:
        _check_is_own(owner, name, ref)
    url = f"{_SITE}/{owner}/{name}/zipball/{ref}"
    with tempfile.TemporaryDirectory(dir=get_dir()) as draft:
        print(f'Downloading: "{url}" to {folder}', file=sys.stderr)
        download_url_to_file(url, packed := Path(draft, "archive.zip"), progress=False)
        with zipfile.ZipFile(packed) as archive:
            archive.extractall(unpacked := Path(draft, "unpacked"))
        (root,) = unpacked.iterdir()
        shutil.rmtree(folder, ignore_errors=True)
        root.rename(folder)
    return folder


@contextlib.contextmanager
def _configuration(folder: str | Path) -> Iterator[ModuleType]:
    """The folder's hubconf.py, for a block in which the modules beside it can be imported."""
    sys.path.insert(0, entry := os.fspath(folder))
    try:
        spec: Any = importlib.util.spec_from_file_location("hubconf", Path(folder, "hubconf.py"))
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        yield module
    finally:
        sys.path.remove(entry)


def _entry(configuration: ModuleType, model: str) -> Any:
    needed = getattr(configuration, "dependencies", None) or ()
    if lacking := [name for name in needed if not importlib.util.find_spec(name)]:
        raise RuntimeError(f"Missing dependencies: {', '.join(lacking)}")
    if not callable(entry := getattr(configuration, model, None)):
        raise RuntimeError(f"{configuration.__file__} has no function {model!r}")
    return entry


def list_entries(
    github: str,
    force_reload: bool = False,
    skip_validation: bool = False,
    trust_repo: bool | str = "check",
    verbose: bool = True,
) -> list[str]:
    """The names that load() takes for the repository "owner/name" or "owner/name:ref"."""
    with _configuration(
        _fetched(github, force_reload, skip_validation, trust_repo, verbose)
    ) as hub:
        return [name for name in dir(hub) if name[0] != "_" and callable(getattr(hub, name))]


def help(
    github: str,
    model: str,
    force_reload: bool = False,
    skip_validation: bool = False,
    trust_repo: bool | str = "check",
) -> str | None:
    """The docstring of one of a repository's entries."""
    with _configuration(_fetched(github, force_reload, skip_validation, trust_repo, True)) as hub:
        return _entry(hub, model).__doc__


def load(
    repo_or_dir: Any,
    model: str,
    *args: Any,
    source: str = "github",
    trust_repo: bool | str = "check",
    force_reload: bool = False,
    verbose: bool = True,
    skip_validation: bool = False,
    **kwargs: Any,
) -> Any:
    """Call the function `model` of a repository's hubconf.py, or with source="local" a folder's.

    That runs the repository's code, so you are asked about one that you have not trusted before.
    """
    if source.lower() not in ("github", "local"):
        raise ValueError(f"load(): source must be 'github' or 'local', not {source!r}")
    if source.lower() == "github":
        repo_or_dir = _fetched(repo_or_dir, force_reload, skip_validation, trust_repo, verbose)
    with _configuration(repo_or_dir) as hub:
        return _entry(hub, model)(*args, **kwargs)
