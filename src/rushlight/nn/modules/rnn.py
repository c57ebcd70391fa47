"""Recurrent layers, and their single steps."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.checks import warn
from ..._base.forwarding import forwarded
from ..._core import Tensor
from .. import functional as F
from .._packing import PackedSequence
from ..functional import _recurrent_layers as _layers
from ..functional._recurrent import GATES, State, cell_of
from ._layer import Layer, check_dims, reset_uniformly

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]
_ROLES = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")
_STORED_LISTS = ("_all_weights", "_flat_weights_names", "_flat_weights")


def _plain_mode(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"'nonlinearity' must be 'tanh' or 'relu', not {nonlinearity!r}")
    return f"RNN_{nonlinearity.upper()}"


def _check_settings(
    mode: str, hidden_size: int, num_layers: int, dropout: float, proj_size: int
) -> None:
    if mode not in GATES:
        raise ValueError(f"'mode' must be one of {list(GATES)}, not {mode!r}")
    if min(hidden_size, num_layers) < 1:
        raise ValueError(f"hidden_size={hidden_size} and num_layers={num_layers} must be positive")
    if isinstance(dropout, bool) or not 0 <= dropout <= 1:  # a bool was meant for a neighbour
        raise ValueError(f"'dropout' must be a number from 0 to 1, but is {dropout}")
    if proj_size and mode != "LSTM":
        raise ValueError(f"only an LSTM takes proj_size={proj_size}, and this is a {mode}")
    if not 0 <= proj_size < hidden_size:
        raise ValueError(f"proj_size={proj_size} must be from 0, and below {hidden_size}")


def _initial_state(
    given: Any, input: Tensor, features: int, shapes: list[tuple[int, ...]]
) -> State:
    if input.size(-1) != features:
        raise RuntimeError(
            f"expected {features} input features, but the shape is {list(input.shape)}"
        )
    if given is None:
        return tuple(map(input.new_zeros, shapes))
    state = (given,) if isinstance(given, Tensor) else tuple(given)
    if (found := [tuple(part.shape) for part in state]) != shapes:
        raise RuntimeError(f"expected a hidden state of shapes {shapes}, but got {found}")
    return state


class RNNBase(Layer):
    """Stacked recurrent layers, each perhaps run in both directions."""

    _shown = """*input_size *hidden_size proj_size?0 num_layers?1 bias?True batch_first?False
        dropout?0.0 bidirectional?False"""

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        _check_settings(mode, hidden_size, num_layers, dropout, proj_size)
        if dropout and num_layers == 1:
            warn(f"dropout={dropout} acts between layers, and there is only one")
        super().__init__(**forwarded(locals(), "device", "dtype", dropout=float(dropout)))
        gates, width = GATES[mode] * hidden_size, proj_size or hidden_size
        for layer, suffix in self._suffixes():
            features = width * (1 + bidirectional) if layer else input_size
            shapes = (gates, features), (gates, width), gates, gates, (proj_size, hidden_size)
            for role, shape, exists in zip(_ROLES, shapes, self._has_roles()):
                if exists:
                    self._add_weight(role + suffix, shape, True, device, dtype)
        self.reset_parameters()

    def _suffixes(self) -> list[tuple[int, str]]:
        """For each layer in each direction: its number, and how its parameters' names end."""
        directions = ("", "_reverse") if self.bidirectional else ("",)
        return [
            (layer, f"_l{layer}{way}") for layer in range(self.num_layers) for way in directions
        ]

    def _has_roles(self) -> tuple[bool, ...]:
        return True, True, self.bias, self.bias, self.proj_size > 0

    def _weights(self, suffix: str) -> list[Any]:
        roles = zip(_ROLES, self._has_roles())
        return [getattr(self, role + suffix) if exists else None for role, exists in roles]

    def __getstate__(self) -> dict[str, Any]:
        """With the lists of its weights that PyTorch's class keeps."""
        roles = [role for role, exists in zip(_ROLES, self._has_roles()) if exists]
        grouped = [[role + suffix for role in roles] for _, suffix in self._suffixes()]
        names = [name for group in grouped for name in group]
        state = super().__getstate__()
        weights = [state[name] if name in state else getattr(self, name, None) for name in names]
        return state | dict(zip(_STORED_LISTS, (grouped, names, weights)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: x for name, x in state.items() if name not in _STORED_LISTS})

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        return [
            [x for x in self._weights(suffix) if x is not None] for _, suffix in self._suffixes()
        ]

    def reset_parameters(self) -> None:
        reset_uniformly(self, self.hidden_size)

    def flatten_parameters(self) -> None:
        """Does nothing: no kernel here needs the weights side by side."""

    def _run(
        self, input: Tensor, batch_sizes: list[int] | None, state: State, suffix: str
    ) -> tuple[Tensor, State]:
        """One layer in one direction, on (time, batch, features) or on packed rows."""
        weights = self._weights(suffix)
        if input.dtype is not weights[0].dtype and _core.casts() is None:
            raise ValueError(f"the input is {input.dtype}, but the weights are {weights[0].dtype}")
        backwards = suffix.endswith("reverse")
        output, *last = _layers.recurrent_layer(
            input, state, weights, self.mode, backwards, batch_sizes
        )
        return output, tuple(last)

    def _run_all(
        self, input: Tensor, batch_sizes: list[int] | None, state: State
    ) -> tuple[Tensor, State]:
        suffixes = self._suffixes()

        def run(place: int, input: Tensor, start: State) -> tuple[Tensor, State]:
            return self._run(input, batch_sizes, start, suffixes[place][1])

        return _layers.through_layers(
            run, input, state, self.bidirectional, self.dropout, self.training
        )

    def _start(self, given: Any, input: Tensor, batch: tuple[int, ...]) -> State:
        stacked = (len(self._suffixes()), *batch)
        shapes = [(*stacked, self.proj_size or self.hidden_size)]
        if self.mode == "LSTM":
            shapes.append((*stacked, self.hidden_size))
        return _initial_state(given, input, self.input_size, shapes)

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        """The last layer's hidden state at each step, and every layer's final state."""
        output: Any
        if isinstance(input, PackedSequence):
            sizes = input.batch_sizes.tolist()
            state = _reordered(self._start(hx, input.data, (sizes[0],)), input.sorted_indices)
            rows, state = self._run_all(input.data, sizes, state)
            output, state = input._replace(data=rows), _reordered(state, input.unsorted_indices)
        else:
            check_dims(self, input, 2, 3)
            is_single, is_turned = input.ndim == 2, self.batch_first and input.ndim == 3
            input = input.transpose(0, 1) if is_turned else input
            if input.size(0) == 0:
                raise RuntimeError(f"the sequences of shape {list(input.shape)} have no steps")
            state = self._start(hx, input, input.shape[1:-1])
            if is_single:
                output, state = self._run_all(
                    input.unsqueeze(1), None, tuple(x.unsqueeze(1) for x in state)
                )
                output, state = output.squeeze(1), tuple(x.squeeze(1) for x in state)
            else:
                output, state = self._run_all(input, None, state)
            output = output.transpose(0, 1) if is_turned else output
        return output, state if self.mode == "LSTM" else state[0]


def _reordered(state: State, order: Tensor | None) -> State:
    return state if order is None else tuple(part.index_select(1, order) for part in state)


class RNN(RNNBase):
    """Elman's recurrent layers. The other arguments are RNNBase's, from `bias` on."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            _plain_mode(nonlinearity), input_size, hidden_size, num_layers, *args, **kwargs
        )
        self.nonlinearity = nonlinearity


class LSTM(RNNBase):
    """Long short-term memory. The arguments are RNNBase's, after `mode`. The state is a pair."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)


class GRU(RNNBase):
    """Gated recurrent units. The arguments are RNNBase's, after `mode`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", *args, **kwargs)


class RNNCellBase(Layer):
    """One step of a recurrent layer."""

    _shown = "*input_size *hidden_size bias?True"
    mode: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size=input_size, hidden_size=hidden_size, bias=bias)
        gates = num_chunks * hidden_size
        for role, shape in zip(_ROLES, ((gates, input_size), (gates, hidden_size), gates, gates)):
            self._add_weight(role, shape, bias or role.startswith("weight"), device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_uniformly(self, self.hidden_size)

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        check_dims(self, input, 1, 2)
        is_pair = self.mode == "LSTM"
        shapes = [(*input.shape[:-1], self.hidden_size)] * (2 if is_pair else 1)
        state = _initial_state(hx, input, self.input_size, shapes)
        cell = cell_of(self.mode, self.weight_hh, self.bias_hh, is_repeated=False)
        state = cell(F.linear(input, self.weight_ih, self.bias_ih), state)
        return state if is_pair else state[0]


class RNNCell(RNNCellBase):
    """One step of an RNN."""

    _shown = RNNCellBase._shown + " nonlinearity?tanh"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    @property
    def mode(self) -> str:  # type: ignore[override]
        return _plain_mode(self.nonlinearity)


class LSTMCell(RNNCellBase):
    """One step of an LSTM."""

    mode = "LSTM"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, GATES["LSTM"], device, dtype)


class GRUCell(RNNCellBase):
    """One step of a GRU."""

    mode = "GRU"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, GATES["GRU"], device, dtype)
