"""Writes the generated kernels into a folder: python -m codegen FOLDER"""

import argparse
from pathlib import Path

from . import enumerations, kernels, write_if_changed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    texts = kernels.generate() | enumerations.generate()
    files = {folder / name: text for name, text in texts.items()}
    for stale in set(folder.rglob("*.cpp")) - set(files):
        stale.unlink()
    for path, text in files.items():
        write_if_changed(path, text)


main()
