"""Runs another interpreter that finds the same rushlight as the tests do."""

import os
import subprocess
import sys
from pathlib import Path

import rushlight


def python(*arguments, env=None, launcher=(), **options):
    found_in = str(Path(rushlight.__file__).parents[1])
    env = {**os.environ, "PYTHONPATH": found_in, **(env or {})}
    command = [*map(str, launcher), sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=env, timeout=300, **options)


def printed_by(code, **options):
    done = python("-c", code, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
