"""The main part of the scripts that comparing.py runs: SCRIPT FOLDER NAME ..."""

import sys
import traceback
from pathlib import Path

import numpy as np


def save_each(results_of):
    folder, *names = sys.argv[1:]
    for name in names:
        try:
            found = {
                key: x.detach().numpy() if hasattr(x, "detach") else x
                for key, x in results_of(name).items()
            }
            np.savez(Path(folder, f"{name}.npz"), **found)
        except Exception:
            Path(folder, f"{name}.txt").write_text(traceback.format_exc())
