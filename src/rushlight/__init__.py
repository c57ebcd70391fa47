"""A small, fast tensor library that runs PyTorch programs: `import rushlight as torch`."""

from math import e, inf, nan, pi

from . import _core, _tensor, autograd, random, special, storage
from ._base import stored_names as _names
from ._base.devices import device, get_default_device, set_default_device
from ._base.dtypes import (
    bfloat16,
    can_cast,
    complex32,
    complex64,
    complex128,
    dtype,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    qint8,
    qint32,
    quint4x2,
    quint8,
    uint8,
    uint16,
    uint32,
    uint64,
)
from ._base.dtypes import bool_ as bool
from ._base.errors import OutOfMemoryError
from ._base.generators import Generator, default_generator
from ._base.layouts import (
    channels_last,
    channels_last_3d,
    contiguous_format,
    layout,
    memory_format,
    per_channel_affine,
    per_channel_affine_float_qparams,
    per_channel_symmetric,
    per_tensor_affine,
    per_tensor_symmetric,
    preserve_format,
    qscheme,
    sparse_bsc,
    sparse_bsr,
    sparse_coo,
    sparse_csc,
    sparse_csr,
    strided,
)
from ._base.lazy import on_first_use as _on_first_use
from ._base.release import __version__
from ._base.settings import (
    are_deterministic_algorithms_enabled,
    get_default_dtype,
    get_deterministic_debug_mode,
    get_float32_matmul_precision,
    get_num_interop_threads,
    get_num_threads,
    is_deterministic_algorithms_warn_only_enabled,
    is_warn_always_enabled,
    set_default_dtype,
    set_deterministic_debug_mode,
    set_float32_matmul_precision,
    set_flush_denormal,
    set_num_interop_threads,
    set_num_threads,
    set_warn_always,
    use_deterministic_algorithms,
)
from ._base.sizes import Size
from ._core import Tensor, UntypedStorage
from ._dispatch import signatures as _signatures  # every call needs it
from ._dispatch.registry import EXPORTS as _EXPORTS
from ._formulas import freshness as _freshness
from ._namespace.deferred import DEFERRED as _DEFERRED
from ._namespace.deferred import derived_function as _derived_function
from ._tensor.facts import is_tensor
from ._tensor.functions import *
from ._tensor.numpy_bridge import from_numpy
from ._tensor.typed import (
    BFloat16Tensor,
    BoolTensor,
    ByteTensor,
    CharTensor,
    DoubleTensor,
    FloatTensor,
    HalfTensor,
    IntTensor,
    LongTensor,
    ShortTensor,
    set_default_tensor_type,
    typename,
)
from .autograd.grad_mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    is_inference_mode_enabled,
    no_grad,
    set_grad_enabled,
)
from .random import get_rng_state, initial_seed, manual_seed, seed, set_rng_state
from .storage import TypedStorage, is_storage

short, int, long = int16, int32, int64
half, float, double = float16, float32, float64
chalf, cfloat, cdouble = complex32, complex64, complex128
newaxis = None
Storage = TypedStorage
globals().update({kind.__name__: kind for kind in storage.CLASSES.values()})
_names.publish(globals())

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import (
        accelerator,
        amp,
        ao,
        backends,
        compiler,
        cuda,
        distributed,
        distributions,
        fft,
        func,
        hub,
        library,
        linalg,
        multiprocessing,
        nn,
        ops,
        optim,
        overrides,
        profiler,
        quasirandom,
        return_types,
        serialization,
        signal,
        sparse,
        testing,
        utils,
        version,
    )
    from ._base.limits import finfo, iinfo
    from ._tensor.printing import set_printoptions
    from .amp import GradScaler, autocast
    from .amp.autocast_mode import get_autocast_dtype, is_autocast_enabled
    from .autograd._anomaly import is_anomaly_check_nan_enabled, is_anomaly_enabled
    from .compiler import compile
    from .func import vmap
    from .serialization import from_file, load, save
    from .utils.dlpack import from_dlpack, to_dlpack
else:
    __getattr__, __dir__ = _on_first_use(
        __name__,
        {module: " ".join(names) for module, names in _DEFERRED.items()},
        _EXPORTS[""],
        _derived_function,
    )
