"""Writing models as ONNX files. Only export() needs the `onnx` package."""

import enum as _enum

from .._base.lazy import on_first_use as _on_first_use
from .._dispatch.overrides import capturing as _capturing

TrainingMode = _enum.IntEnum("TrainingMode", "EVAL PRESERVE TRAINING", start=0)
OperatorExportTypes = _enum.IntEnum(
    "OperatorExportTypes", "ONNX ONNX_ATEN ONNX_ATEN_FALLBACK ONNX_FALLTHROUGH", start=0
)
TensorProtoDataType = _enum.IntEnum(
    "TensorProtoDataType",
    """UNDEFINED FLOAT UINT8 INT8 UINT16 INT16 INT32 INT64 STRING BOOL FLOAT16 DOUBLE UINT32 UINT64
    COMPLEX64 COMPLEX128 BFLOAT16""",
    start=0,
)


class OnnxExporterError(RuntimeError):
    """A model cannot be written as ONNX."""


def is_in_onnx_export() -> bool:
    """Whether export() is recording."""
    return _capturing() == "onnx"


TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._export import ONNXProgram, export
else:
    __getattr__, __dir__ = _on_first_use(__name__, {"_export": "ONNXProgram export"})
