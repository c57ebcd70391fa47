"""A model as a graph of operators, which can be saved and run without its classes."""

from .. import fx, serialization
from .._base.lazy import on_first_use as _on_first_use
from .._base.stored_names import publish
from .._graph.dims import Dim, dims
from ._files import load, save
from ._program import ExportedModule, ExportedProgram, export

__all__ = ["Dim", "ExportedModule", "ExportedProgram", "dims", "export", "load", "save"]

publish(globals(), __all__)
__getattr__, __dir__ = _on_first_use(__name__)
