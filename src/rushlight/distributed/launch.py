"""The forerunner of torchrun. It also gives each rank `--local-rank`, unless told --use-env."""

from __future__ import annotations

from collections.abc import Sequence

from .run import get_args_parser, run


def main(args: Sequence[str] | None = None) -> None:
    """The command `python -m torch.distributed.launch`."""
    parser = get_args_parser()
    parser.add_argument("--use-env", "--use_env", action="store_true", help="pass no --local-rank")
    run(parser.parse_args(args))


if __name__ == "__main__":
    main()
