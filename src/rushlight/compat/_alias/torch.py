"""Switches the alias on in a child process, which finds this folder through PYTHONPATH."""

import importlib
import importlib.util
import os
import sys

del sys.modules[__name__]
if importlib.util.find_spec("rushlight"):
    importlib.import_module("rushlight.compat").alias_as_torch()
else:  # another environment's interpreter, which may have the real thing
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    importlib.import_module(__name__)
