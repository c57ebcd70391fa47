"""Tables of learned vectors."""

from __future__ import annotations

from typing import Any, Self

from ..._core import Tensor
from ..._tensor.functions import empty
from .. import functional as F
from .. import init
from ..parameter import Parameter
from ._layer import Layer

__all__ = ["Embedding", "EmbeddingBag"]


def _matrix_shape(embeddings: Tensor) -> tuple[int, ...]:
    if embeddings.ndim != 2:
        raise AssertionError(
            f"from_pretrained(): 'embeddings' must be a matrix, not {list(embeddings.shape)}"
        )
    return embeddings.shape


class _Table(Layer):
    def __init__(
        self,
        rows: int,
        width: int,
        padding_idx: int | None,
        given: Tensor | None,
        device: Any,
        dtype: Any,
        is_frozen: bool = False,
        **settings: Any,
    ) -> None:
        name = type(self).__name__
        if padding_idx is not None and not -rows <= padding_idx < rows:
            raise AssertionError(f"{name}(): padding_idx={padding_idx} is not among {rows} rows")
        if given is not None and given.shape != (rows, width):
            raise AssertionError(
                f"{name}(): the weights are {list(given.shape)}, not {[rows, width]}"
            )
        super().__init__(
            num_embeddings=rows,
            embedding_dim=width,
            padding_idx=padding_idx and padding_idx % rows,
            **settings,
        )
        values = empty(rows, width, device=device, dtype=dtype) if given is None else given
        self.weight = Parameter(values, not is_frozen)
        if given is None:
            self.reset_parameters()

    def reset_parameters(self) -> None:
        init.normal_(self.weight)
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0


class Embedding(_Table):
    """A learned vector for each index; see functional.embedding()."""

    _shown = """*num_embeddings *embedding_dim padding_idx?None max_norm?None norm_type?2.0
        scale_grad_by_freq?False sparse?False"""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            num_embeddings,
            embedding_dim,
            padding_idx,
            _weight,
            device,
            dtype,
            _freeze,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            sparse=sparse,
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(
            input,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.sparse,
        )

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, *args: Any, **kwargs: Any
    ) -> Self:
        """Over a given matrix. The other arguments are the constructor's, from `padding_idx` on."""
        rows, width = _matrix_shape(embeddings)
        kwargs |= {"_weight": embeddings, "_freeze": freeze}
        return cls(rows, width, *args, **kwargs)


class EmbeddingBag(_Table):
    """The sum, mean or maximum of bags of learned vectors; see functional.embedding_bag()."""

    _shown = """*num_embeddings *embedding_dim max_norm?None norm_type?2.0 scale_grad_by_freq?False
        mode' padding_idx?None"""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            num_embeddings,
            embedding_dim,
            padding_idx,
            _weight,
            device,
            dtype,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            mode=mode,
            sparse=sparse,
            include_last_offset=include_last_offset,
        )

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        return F.embedding_bag(
            input,
            self.weight,
            offsets,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.mode,
            self.sparse,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> Self:
        """Over a given matrix."""
        rows, width = _matrix_shape(embeddings)
        return cls(
            rows,
            width,
            max_norm,
            norm_type,
            scale_grad_by_freq,
            mode,
            sparse,
            embeddings,
            include_last_offset,
            padding_idx,
        ).requires_grad_(not freeze)
