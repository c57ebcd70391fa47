"""What a tensor says about its dtype, size and device."""

from __future__ import annotations

from .._base import layouts
from .._base.devices import CPU, META
from .._core import Tensor, unwrap
from .._dispatch.declare import as_members
from .._formulas.flags import QUERY

TYPE_CHECKING = False
if TYPE_CHECKING:
    pass


@as_members(QUERY)
class Facts:
    def is_complex(self: Tensor) -> bool:
        """Whether the elements are complex."""
        return self.dtype.is_complex

    def is_floating_point(self: Tensor) -> bool:
        """Whether the elements are real floating point numbers."""
        return self.dtype.is_floating_point

    def is_signed(self: Tensor) -> bool:
        """Whether the elements can be negative."""
        return self.dtype.is_signed

    def element_size(self: Tensor) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    def nelement(self: Tensor) -> int:
        """The number of elements."""
        return self.numel()

    def ndimension(self: Tensor) -> int:
        """The number of dims."""
        return self.ndim

    def _is_view(self: Tensor) -> bool:
        return self._base is not None

    def get_device(self: Tensor) -> int:
        """The index of the accelerator that holds the tensor, or -1."""
        return -1 if self.device.index is None else self.device.index

    @property
    def itemsize(self: Tensor) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self: Tensor) -> int:
        """The bytes in all the elements."""
        return self.numel() * self.dtype.itemsize

    @property
    def layout(self: Tensor) -> layouts.layout:
        """torch.strided, unless the tensor is sparse."""
        return layouts.strided if (parts := unwrap(self)) is None else parts[0].layout_of(self)

    @property
    def is_cpu(self: Tensor) -> bool:
        """Whether the elements are in the host's memory."""
        return self.device is CPU

    @property
    def is_meta(self: Tensor) -> bool:
        """Whether the tensor has a shape and no data."""
        return self.device is META

    @property
    def is_cuda(self: Tensor) -> bool:
        """Whether the elements are on a GPU."""
        return self.device.type == "cuda"

    # The layouts and devices that no tensor has. Importing `sparse` replaces the first two.
    is_sparse = is_sparse_csr = is_nested = is_quantized = is_mkldnn = False
    is_mps = is_xpu = is_xla = is_ipu = is_mtia = False


def is_tensor(obj: object, /) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)
