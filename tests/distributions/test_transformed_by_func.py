"""Distributions under vmap and forward mode, against a loop and reverse mode."""

import contextlib

import pytest

import rushlight as torch
from rushlight import func
from rushlight.func import _batching
from tests.oracle import Inputs

from .cases import FAMILIES, PRELUDE

SCALES = torch.tensor([0.5, 0.75, 1], dtype=torch.float64)


def made(source, scale):
    inputs = Inputs(torch)
    names = {"torch": torch, "leaf": lambda *s: inputs.floats(*s, dtype=torch.float64) * scale}
    exec(f"{PRELUDE}d = D.{source}", names)
    return names["d"]


@pytest.fixture(autouse=True)
def no_loop(monkeypatch):
    monkeypatch.setattr(_batching, "one_by_one", lambda batch, op, _: pytest.fail(f"{op} loops"))
    _batching._entry_of.cache_clear()
    yield
    _batching._entry_of.cache_clear()


@pytest.mark.parametrize("source", FAMILIES)
def test_family(source):
    torch.manual_seed(0)
    values = func.vmap(lambda s: made(source, s).sample((2,)), randomness="different")(SCALES)

    def scores(scale, value):
        d = made(source, scale)
        found = [d.log_prob(value)]
        for member in ("d.mean", "d.variance", "d.entropy()", "kl(d, made(source, scale / 2))"):
            with contextlib.suppress(NotImplementedError):
                found.append(eval(member, {**locals(), "made": made, "kl": kl, "source": source}))
        return found

    kl = torch.distributions.kl_divergence
    looped = [torch.stack(column) for column in zip(*map(scores, SCALES, values))]
    torch.testing.assert_close(func.vmap(scores)(SCALES, values), looped, equal_nan=True)

    def drawn_and_scored(scale):
        torch.manual_seed(0)
        d = made(source, scale)
        return d.log_prob(draw := d.rsample() if d.has_rsample else values[0]).sum() + draw.sum()

    _, tangent = func.jvp(drawn_and_scored, (SCALES[0],), (SCALES[2],))
    torch.testing.assert_close(tangent, func.grad(drawn_and_scored)(SCALES[0]))


def test_validation_covers_every_sample():
    with pytest.raises(ValueError, match="scale"):
        func.vmap(lambda s: torch.distributions.Normal(0, s - 0.6).mean)(SCALES)
