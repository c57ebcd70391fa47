"""A small, fast tensor library that runs PyTorch programs: `import rushlight as torch`."""

from . import _core, _tensor, autograd, linalg, special
from ._core import Tensor, UntypedStorage
from ._device import device, get_default_device, set_default_device
from ._dtypes import (
    bfloat16, can_cast, complex32, complex64, complex128, dtype, float8_e4m3fn, float8_e5m2, float16, float32, float64,
    int8, int16, int32, int64, uint8, uint16, uint32, uint64,
)
from ._dtypes import bool_ as bool
from ._functions import *
from ._generator import Generator, default_generator
from ._layout import channels_last, channels_last_3d, contiguous_format, layout, memory_format, preserve_format, strided
from ._numpy import from_numpy
from ._printing import set_printoptions
from ._size import Size
from .autograd.grad_mode import enable_grad, inference_mode, is_grad_enabled, is_inference_mode_enabled, no_grad, set_grad_enabled

__version__ = "0.1.0"

short, int, long = int16, int32, int64
half, float, double = float16, float32, float64
cfloat, cdouble = complex64, complex128
manual_seed = default_generator.manual_seed
