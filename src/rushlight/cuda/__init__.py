"""NVIDIA GPUs. CuPy is imported only when one is asked about; see docs/gpu.md."""

from .._base.errors import OutOfMemoryError
from .._base.lazy import on_first_use
from .._base.stored_names import publish
from .._tensor.typed import typed_class as _typed_class
from ._devices import (
    current_device,
    device,
    device_count,
    device_of,
    get_device_capability,
    get_device_name,
    get_device_properties,
    init,
    is_available,
    is_bf16_supported,
    is_current_stream_capturing,
    is_initialized,
    set_device,
)
from .memory import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_peak_memory_stats,
)
from .random import (
    get_rng_state,
    get_rng_state_all,
    initial_seed,
    manual_seed,
    manual_seed_all,
    seed,
    seed_all,
    set_rng_state,
    set_rng_state_all,
)
from .streams import (
    Event,
    Stream,
    StreamContext,
    current_stream,
    default_stream,
    set_stream,
    stream,
    synchronize,
)

FloatTensor = _typed_class("Float", is_cuda=True)
DoubleTensor = _typed_class("Double", is_cuda=True)
HalfTensor = _typed_class("Half", is_cuda=True)
BFloat16Tensor = _typed_class("BFloat16", is_cuda=True)
ByteTensor = _typed_class("Byte", is_cuda=True)
CharTensor = _typed_class("Char", is_cuda=True)
ShortTensor = _typed_class("Short", is_cuda=True)
IntTensor = _typed_class("Int", is_cuda=True)
LongTensor = _typed_class("Long", is_cuda=True)
BoolTensor = _typed_class("Bool", is_cuda=True)

__getattr__, __dir__ = on_first_use(__name__)

publish(globals())
