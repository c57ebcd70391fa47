"""Bind `torch` to rushlight for a program or for good, list a checkpoint, or describe this install.

usage: python -m rushlight [PYTHON'S OPTION ...] (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]
       python -m rushlight install-as-torch [--undo | --wheel FOLDER]
       python -m rushlight show FILE
       python -m rushlight info
"""

from __future__ import annotations

import os
import runpy
import sys
from types import ModuleType, TracebackType

from ._base.ranks import describe_rank, end_job_if_failed
from .compat import alias_as_torch


def _split_options(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The interpreter's options, which may be joined as in -uBWerror, and the program."""
    options, rest = [], list(arguments)
    while rest and rest[0].startswith("-") and rest[0] != "-" and rest[0][1] not in "cm":
        word = rest.pop(0)
        if word == "--":
            break
        if word.startswith("--"):
            options += [word, rest.pop(0)] if word == "--check-hash-based-pycs" and rest else [word]
        elif word[1] in "WX":
            options += [word, rest.pop(0)] if len(word) == 2 and rest else [word]
        else:
            options.append(word[:2])
            rest[:0] = [f"-{word[2:]}"] * (len(word) > 2)
    return options, rest


def _restart(options: list[str], program: list[str]) -> None:
    """An interpreter takes its options only as it starts."""
    if "-x" in options:
        sys.exit("rushlight: the interpreter's option -x is not implemented")
    given = _split_options(sys.orig_argv[1:])[0]
    program = program or (["-c", ""] if "-i" in options else [])
    os.execv(sys.executable, [sys.executable, *given, *options, "-m", "rushlight", *program])


def _run(arguments: list[str]) -> None:
    """Set up sys.argv, sys.path and __main__ as the interpreter would, and run the program."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    option = arguments[0][:2] if arguments[0][:2] in ("-c", "-m") else ""
    if option and arguments[0] != option:  # joined, as in -mpytest
        arguments = [option, arguments[0][2:], *arguments[1:]]
    target, *rest = arguments[1:] if option else arguments
    sys.argv = [option or target, *rest]
    if option == "-m":
        runpy._run_module_as_main(target)  # type: ignore[attr-defined]
        return
    if not sys.flags.safe_path:
        sys.path[0] = "" if option or target == "-" else os.path.dirname(os.path.realpath(target))
    source: str | bytes
    if option:
        source, name = target, "<string>"
    elif target == "-":
        source, name = sys.stdin.buffer.read(), "<stdin>"
        main.__file__ = name
    elif os.path.isdir(target) or target.endswith((".zip", ".pyz")):
        sys.path[: not sys.flags.safe_path] = [os.path.abspath(target)]
        runpy._run_module_as_main("__main__", False)  # type: ignore[attr-defined]
        return
    else:
        name = main.__file__ = os.path.abspath(target)
        source = _read_script(name)
    exec(compile(source, name, "exec", dont_inherit=True), vars(main))


def _read_script(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        print(f"rushlight: can't open file {path!r}: {error.strerror}", file=sys.stderr)
        sys.exit(2)


def _hide_launcher_frames() -> None:
    """An uncaught error's traceback starts in the program, whichever hook prints it."""
    print_error = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
        while frames and frames.tb_frame.f_code is not _run.__code__:
            frames = frames.tb_next
        frames = frames.tb_next if frames else None
        print_error(kind, error.with_traceback(frames), frames)

    sys.excepthook = hook


def _show(path: str) -> None:
    from .serialization._listing import listing

    try:
        print(listing(path))
    except Exception as error:
        sys.exit(f"rushlight: cannot show {path!r}: {error}")


def main(arguments: list[str]) -> None:
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return
    if arguments == ["info"]:
        from ._namespace.info import report

        print(report())
        return
    if arguments[:1] == ["show"] and len(arguments) == 2:
        _show(arguments[1])
        return
    if arguments[:1] == ["install-as-torch"]:
        from .compat import _installing

        _installing.main(arguments[1:])
        return
    options, arguments = _split_options(arguments)
    if options:
        _restart(options, arguments)
    if arguments in ([], ["-c"], ["-m"]) or arguments[0] == "show":
        print(__doc__, end="", file=sys.stderr)
        sys.exit(2)
    alias_as_torch()
    describe_rank()
    try:
        _run(arguments)
    except BaseException as error:
        end_job_if_failed(error)
        _hide_launcher_frames()
        raise


if __name__ == "__main__":
    main(sys.argv[1:])
