"""python -m codegen kernels FOLDER | python -m codegen stubs"""

import argparse
from pathlib import Path

from . import PACKAGE, kernels, stubs, write_if_changed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("kernels").add_argument("folder", type=Path)
    commands.add_parser("stubs")
    options = parser.parse_args()
    if options.command == "stubs":
        files = {PACKAGE / name: text for name, text in stubs.generate().items()}
    else:
        files = {options.folder / name: text for name, text in kernels.generate().items()}
        for stale in set(options.folder.rglob("*.cpp")) - set(files):
            stale.unlink()
    for path, text in files.items():
        write_if_changed(path, text)


main()
