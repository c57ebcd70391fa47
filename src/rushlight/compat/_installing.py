"""python -m rushlight install-as-torch: installs the stand-in in this environment, and pins it."""

from __future__ import annotations

import argparse
import ast
import configparser
import importlib.metadata
import io
import os
import shlex
import shutil
import subprocess
import sys
from importlib.machinery import PathFinder
from pathlib import Path

from . import _FOLDER as _ALIAS_FOLDER
from ._distribution import BRINGS, REQUIREMENT, WHEEL_NAME, write_wheel
from ._version import AS_PYTORCH

_HOME = Path(sys.prefix, "share", "rushlight")
_CONSTRAINTS = _HOME / "constraints.txt"
_PIN = _CONSTRAINTS.as_uri()  # pip and uv would split a path at its spaces
_SETTINGS = Path(sys.prefix, "pip.ini" if os.name == "nt" else "pip.conf")
# pip's settings before and after the pin, so that taking it out can restore even their comments.
_UNPINNED, _PINNED = _HOME / "pip.before", _HOME / "pip.after"


class Refusal(Exception):
    """Why the environment is left as it was."""


def _search_path() -> list[str]:
    return [entry for entry in sys.path if entry != _ALIAS_FOLDER]


def _installed() -> list[importlib.metadata.Distribution]:
    return list(importlib.metadata.distributions(name="torch", path=_search_path()))


def _is_stand_in(distribution: importlib.metadata.Distribution) -> bool:
    return distribution.version.endswith("+rushlight")


def _check_no_pytorch() -> None:
    found = [
        f"PyTorch {d.version} in {d.locate_file('')}" for d in _installed() if not _is_stand_in(d)
    ]
    spec = PathFinder.find_spec("torch", _search_path())
    if not _installed() and spec and spec.origin:
        found.append(f"a module named torch at {spec.origin}")
    if found:
        raise Refusal(
            f"there is {found[0]}. Remove it first, as by `pip uninstall torch`, or keep it and "
            "run programs with `python -m rushlight script.py`."
        )


def _has_pip() -> bool:
    return PathFinder.find_spec("pip") is not None


def _installer(command: str) -> list[str]:
    if _has_pip():
        confirmed = ["--yes"] * (command == "uninstall")
        return [sys.executable, "-m", "pip", command, "--quiet", *confirmed]
    if uv := os.environ.get("UV") or shutil.which("uv"):
        return [uv, "pip", command, "--quiet", "--python", sys.executable]
    raise Refusal("this environment has no pip, and uv is not on PATH. --wheel writes the wheel.")


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    """Out of the launcher's sight, whose alias an installer would take for the stand-in."""
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    kept = os.pathsep.join(path for path in paths if path != _ALIAS_FOLDER)
    return subprocess.run(
        command, env=os.environ | {"PYTHONPATH": kept}, capture_output=True, text=True
    )


def _run_or_refuse(command: list[str]) -> None:
    if (done := _run(command)).returncode:
        raise Refusal(f"`{shlex.join(command)}` failed:\n{done.stderr.strip()}")


def _constraints_in_force() -> list[str]:
    """From any of pip's files. The pin's setting hides those, so it has to repeat them."""
    listing = _run([sys.executable, "-m", "pip", "config", "list"]).stdout if _has_pip() else ""
    settings = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    value = settings.get("install.constraint") or settings.get("global.constraint")
    return ast.literal_eval(value).split() if value else []


def _settings_text() -> str:
    return _SETTINGS.read_text() if _SETTINGS.exists() else ""


def _own_constraints() -> list[str]:
    settings = configparser.RawConfigParser()
    settings.read_string(_settings_text())
    return settings.get("install", "constraint", fallback="").split()


def _set_constraints(constraints: list[str]) -> None:
    settings, text = configparser.RawConfigParser(), io.StringIO()
    settings.read_string(_settings_text())
    settings.read_dict({"install": {"constraint": " ".join(constraints)}})
    if not constraints:
        settings.remove_option("install", "constraint")
    settings.write(text)
    _SETTINGS.write_text(text.getvalue())


def _pin() -> None:
    if _PIN not in _own_constraints():
        _UNPINNED.write_text(_settings_text())
        _set_constraints([*(_own_constraints() or _constraints_in_force()), _PIN])
        _PINNED.write_text(_settings_text())


def _unpin() -> None:
    if _PINNED.exists() and _PINNED.read_text() == _settings_text():
        if before := _UNPINNED.read_text():
            _SETTINGS.write_text(before)
        else:
            _SETTINGS.unlink()
    elif _PIN in _own_constraints():
        _set_constraints([entry for entry in _own_constraints() if entry != _PIN])
    shutil.rmtree(_HOME, ignore_errors=True)


def install() -> None:
    _check_no_pytorch()
    command, was_installed = _installer("install"), bool(_installed())
    if not os.access(sys.prefix, os.W_OK):
        raise Refusal(f"{sys.prefix} is read-only. Use a virtual environment.")
    try:
        write_wheel(_HOME)
        _CONSTRAINTS.write_text(
            f"# Keeps PyTorch out. The environment's {_SETTINGS.name} sends pip here.\n"
            f"--find-links {_HOME.as_uri()}\n{REQUIREMENT}\n"
        )
        offline = ["--no-index", "--no-deps", "--find-links", _HOME.as_uri()]
        _run_or_refuse([*command, *offline, "--force-reinstall", REQUIREMENT])
    except BaseException:
        if not was_installed:
            _unpin()
        raise
    _pin()
    print(f"`import torch` now gives rushlight, as torch {AS_PYTORCH}, and pip will keep it.")
    print(f"So that uv keeps it too:\n\n    export UV_CONSTRAINT={shlex.quote(_PIN)}\n")
    if _PIN not in os.environ.get("PIP_CONSTRAINT", _PIN).split():
        print(f"PIP_CONSTRAINT is set, and hides the pin. Add {_PIN} to it.")
    lacking = [name for name in BRINGS if not PathFinder.find_spec(name)]
    if lacking and _run([*command, *lacking]).returncode:
        print(f"Libraries count on {' and '.join(lacking)}, which could not be installed.")


def undo() -> None:
    if is_there := any(map(_is_stand_in, _installed()[:1])):
        _run_or_refuse([*_installer("uninstall"), "torch"])
    _unpin()
    print("The stand-in and its pin are gone." if is_there else "The stand-in is not installed.")
    if _PIN in os.environ.get("UV_CONSTRAINT", ""):
        print(f"Take {_PIN} out of UV_CONSTRAINT.")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "python -m rushlight install-as-torch",
        description="Make rushlight this environment's `torch`, and keep pip from replacing it.",
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--undo", action="store_true", help="remove the stand-in and its pin")
    choice.add_argument(
        "--wheel", type=Path, metavar="FOLDER", help=f"only write {WHEEL_NAME} there"
    )
    options = parser.parse_args(arguments)
    try:
        if options.wheel:
            print(write_wheel(options.wheel))
        elif options.undo:
            undo()
        else:
            install()
    except (Refusal, OSError, configparser.Error) as error:
        sys.exit(f"rushlight: install-as-torch: {error}")
