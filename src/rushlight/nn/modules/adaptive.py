"""The adaptive softmax (Grave et al., 2017)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ..._core import Tensor
from ..._tensor.functions import bucketize, cat, tensor
from ._layer import Layer
from .container import ModuleList, Sequential
from .linear import Linear

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Layer):
    """A softmax over many classes, sorted by frequency, that spends less on the rare ones.

    The head scores the classes below the first cutoff, and each later cluster as a whole.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        ends = [*cutoffs, n_classes]
        if not cutoffs or not all(low < high for low, high in pairwise([0, *ends])):
            raise ValueError(
                f"cutoffs={list(cutoffs)} must rise, between 0 and n_classes={n_classes}"
            )
        super().__init__(
            in_features=in_features,
            n_classes=n_classes,
            cutoffs=ends,
            div_value=div_value,
            head_bias=head_bias,
            shortlist_size=ends[0],
            n_clusters=len(cutoffs),
            head_size=ends[0] + len(cutoffs),
        )
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for depth, (low, high) in enumerate(pairwise(ends), 1):
            sizes = pairwise((in_features, int(in_features // div_value**depth), high - low))
            self.tail.append(Sequential(*[Linear(*pair, False, device, dtype) for pair in sizes]))

    def reset_parameters(self) -> None:
        for layer in self.modules():
            if isinstance(layer, Linear):
                layer.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        """The log-chance of each target, and their negated mean."""
        rows, classes = input_.view(-1, self.in_features), target_.view(-1, 1)
        if (
            input_.shape[:-1] != target_.shape
            or ((classes < 0) | (classes >= self.n_classes)).any()
        ):
            raise RuntimeError(
                f"{target_} is not a class below {self.n_classes} for each row of "
                f"{list(input_.shape)}"
            )
        clusters = bucketize(classes, tensor(self.cutoffs, device=classes.device), right=True)
        in_head = classes.where(clusters == 0, clusters + self.shortlist_size - 1)
        logs = self.head(rows).log_softmax(1).gather(1, in_head)
        for number, (layers, first) in enumerate(zip(self.tail, self.cutoffs), 1):
            if len(members := (clusters == number).nonzero()[:, 0]):
                within = layers(rows[members]).log_softmax(1).gather(1, classes[members] - first)
                logs = logs.index_add(0, members, within)
        return _ASMoutput(logs.view(target_.shape).clone(), -logs.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-chances of all the classes."""
        common, *clusters = (
            self.head(input).log_softmax(1).split([self.shortlist_size] + [1] * self.n_clusters, 1)
        )
        return cat(
            [
                common,
                *[
                    share + layers(input).log_softmax(1)
                    for share, layers in zip(clusters, self.tail)
                ],
            ],
            1,
        )

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class. Clusters are opened only for rows that the head does not settle."""
        best = self.head(input).argmax(1)
        is_open = best >= self.shortlist_size
        best[is_open] = self.log_prob(input[is_open]).argmax(1)
        return best
