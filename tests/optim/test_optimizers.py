"""Optimizers and schedulers follow PyTorch's, and carry on from each other's saved state."""

import copy
import io
import itertools
import sys

import pytest
import torch

import rushlight
from rushlight import _core
from tests.oracle import compared, refuses, table

pytestmark = pytest.mark.filterwarnings("ignore")


def passed_through_a_file(value, writer, reader):
    writer.save(value, file := io.BytesIO())
    return reader.load(io.BytesIO(file.getvalue()))


def descend(library, code, steps, saved=None, dtype="float64"):
    library.manual_seed(0)
    shapes = [(5, 3), (2, 40)] + [(4,)] * ("Muon" not in code)
    weights = (
        [library.randn(shape, dtype=getattr(library, dtype)) for shape in shapes]
        if saved is None
        else saved[0]
    )
    optimizer = eval(code, vars(library.optim), {"p": [x.requires_grad_() for x in weights]})
    if saved:
        optimizer.load_state_dict(saved[1])

    def closure():
        optimizer.zero_grad()
        loss = (
            sum(
                ((x - 0.5).abs() ** 4).sum() + x.real.cumsum(-1).sin().abs().square().sum()
                for x in weights
            )
            / 10
        )
        loss.backward()
        return loss

    for _ in range(steps):
        optimizer.step(closure)
    return [x.detach() for x in weights], optimizer.state_dict(), repr(optimizer)


OPTIMIZERS = table("""
    SGD(p, 0.01)
    SGD(p, 0.01, 0.9, 0.1, 0.01)
    SGD([{"params": p[0], "lr": 0.02}, {"params": p[1:]}], 0.01, 0.9, nesterov=True, maximize=True)
    ASGD(p, 0.01, 0.1, t0=2, weight_decay=0.1)
    Adam(p, 0.1, weight_decay=0.1)
    Adam(zip("abc", p), 0.1, (0.5, 0.6), amsgrad=True, maximize=True)
    AdamW(p, 0.1)
    AdamW(p, 0.1, amsgrad=True, foreach=True)
    Adamax(p, 0.1, weight_decay=0.1)
    NAdam(p, 0.1, weight_decay=0.1, decoupled_weight_decay=True)
    RAdam(p, 0.01, (0.9, 0.95), weight_decay=0.1)
    Adagrad(p, 0.1, 0.1, 0.1, 0.5)
    Adagrad([{"params": p, "initial_accumulator_value": 3}])
    Adadelta(p, weight_decay=0.1)
    RMSprop(p)
    RMSprop(p, momentum=0.5, centered=True, weight_decay=0.1)
    Rprop(p, 0.3)
    Adafactor(p, 0.5, weight_decay=0.1)
    Muon(p, 0.01)
    Muon(p, 0.01, nesterov=False, adjust_lr_fn="match_rms_adamw")
    LBFGS(p, 0.1, 3, history_size=4)
    LBFGS(p, max_iter=3, max_eval=20, line_search_fn="strong_wolfe")
    LBFGS(p, 30, 2, line_search_fn="strong_wolfe")
    LBFGS(p, 0.001, 2, 9, line_search_fn="strong_wolfe")
""")


def assert_near(ours, theirs, code):
    """Counters are float32, and Muon works in bfloat16."""
    ours = passed_through_a_file(ours, rushlight, torch)
    tolerance = 2e-2 if "Muon" in code else 1e-5
    torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance, check_dtype=False)


@OPTIMIZERS
def test_steps_and_state(code):
    ours, theirs = (descend(library, code, 8) for library in (rushlight, torch))
    assert_near(ours[0], theirs[0], code)
    assert (ours[1]["param_groups"], ours[2]) == (theirs[1]["param_groups"], theirs[2])
    if "LBFGS" not in code:
        assert_near(ours[1]["state"], theirs[1]["state"], code)


@OPTIMIZERS
def test_each_library_carries_on_from_the_other(code):
    ours, theirs = (descend(library, code, 3)[:2] for library in (rushlight, torch))
    theirs, ours = (
        passed_through_a_file(ours, rushlight, torch),
        passed_through_a_file(theirs, torch, rushlight),
    )
    assert_near(descend(rushlight, code, 3, ours)[0], descend(torch, code, 3, theirs)[0], code)


@pytest.mark.parametrize("dtype", ["complex128", "float32"])
@pytest.mark.parametrize(
    "code",
    ["SGD(p, 0.01, 0.9)", "Adam(p)", "Adagrad(p, 0.1, 0, 0, 1)", "Rprop(p)", "LBFGS(p, 0.5, 1)"],
)
def test_other_dtypes(code, dtype):
    assert_near(
        *[descend(library, code, 3, dtype=dtype)[0] for library in (rushlight, torch)], code
    )


@pytest.mark.parametrize("dtype", [rushlight.float16, rushlight.bfloat16], ids=str)
@pytest.mark.parametrize("size", [2**-13, 2**13])
@table("""
    SGD(p, 1e-6, 0.99)
    ASGD(p, 1e-6)
    Adam(p, 0.01)
    Adam(p, 0.01, amsgrad=True)
    Adamax(p, 0.01)
    NAdam(p, 0.01)
    RAdam(p, 1e-6)
    Adagrad(p, 0.01)
    Adadelta(p)
    RMSprop(p, 0.001, centered=True)
    Rprop(p, 0.01)
    Adafactor(p, eps=(1e-30, 1))
    Muon(p, 0.01)
""")
def test_16_bit_weights_move_as_wide_ones(code, dtype, size):
    def moved(dtype):
        weight, state = rushlight.zeros(2, 2, dtype=dtype), None
        for slope in (1, 1, 0, 0, -1, 1, 1):
            optimizer = eval(code, vars(rushlight.optim), {"p": [weight]})
            if state:
                optimizer.load_state_dict(state)
            weight.grad = rushlight.full_like(weight, slope * size)
            optimizer.step()
            state = optimizer.state_dict()
        return weight.float()

    rushlight.testing.assert_close(moved(dtype), moved(rushlight.float32), rtol=0.03, atol=2e-7)


def test_centred_rmsprop_under_a_steady_gradient():
    weight = rushlight.zeros(100)
    weight.grad = rushlight.linspace(0.1, 1, 100)
    optimizer = rushlight.optim.RMSprop([weight], alpha=0.6, centered=True)
    for _ in range(60):
        optimizer.step()
    assert weight.isfinite().all()


def test_line_search_backs_out_of_where_the_loss_is_undefined():
    weight = rushlight.tensor([3.0], requires_grad=True)
    optimizer = rushlight.optim.LBFGS([weight], 50, max_eval=100, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        (loss := (weight - weight.log()).sum()).backward()
        return loss

    optimizer.step(closure)
    assert weight.item() == pytest.approx(1, abs=0.01)


@OPTIMIZERS
def test_loaded_state_is_a_copy(code):
    weights, state, _ = descend(rushlight, code, 2)
    before = copy.deepcopy(state["state"])
    descend(rushlight, code, 2, (weights, state))
    rushlight.testing.assert_close(state["state"], before, rtol=0, atol=0)


def test_an_interrupt_leaves_the_modes_as_they_were():
    weight = rushlight.ones(1)
    weight.grad = rushlight.ones(1)
    optimizer = rushlight.optim.SGD([weight])

    def interrupt(frame, event, function):
        if event in ("call", "c_return") and next(calls) == nth:
            raise KeyboardInterrupt

    for nth in itertools.count():  # noqa: B007
        calls, was_interrupted = itertools.count(), False
        with rushlight.autocast("cpu"):
            try:
                sys.setprofile(interrupt)
                optimizer.step()
                sys.setprofile(None)
            except KeyboardInterrupt:
                was_interrupted = True
            assert rushlight.is_grad_enabled() and _core.casts()
        if not was_interrupted:
            break
    assert nth > 5


def scheduled(library, code, steps, saved=None, loads_first=False):
    groups = [{"params": library.ones(1, requires_grad=True), "lr": rate} for rate in (0.1, 0.5)]
    optimizer = library.optim.SGD(groups, momentum=0.9)
    if loads_first:
        optimizer.load_state_dict(saved[0])
    scheduler, history = eval(code, vars(library.optim.lr_scheduler), {"o": optimizer}), []
    for part, state in list(zip((optimizer, scheduler), saved or ()))[loads_first:]:
        part.load_state_dict(state)
    for step in range(steps):
        optimizer.step()
        scheduler.step(*[abs(step - 2)] * ("Plateau" in code))
        history.append(
            [
                *scheduler.get_last_lr(),
                *[group[name] for group in optimizer.param_groups for name in ("lr", "momentum")],
            ]
        )
    return history, (optimizer.state_dict(), scheduler.state_dict())


@table("""
    LambdaLR(o, [lambda step: 1 / (1 + step), lambda step: 0.9**step])
    MultiplicativeLR(o, lambda step: 0.9)
    StepLR(o, 3, 0.5)
    MultiStepLR(o, [0, 2, 2, 7])
    ConstantLR(o)
    LinearLR(o, 0.5, 0.0, 7)
    ExponentialLR(o, 0.9)
    PolynomialLR(o, 9, 2)
    CosineAnnealingLR(o, 4, 0.01)
    CosineAnnealingWarmRestarts(o, 2, 2, 0.01)
    CyclicLR(o, 0.1, [0.5, 0.9], 2, 3, "triangular2")
    CyclicLR(o, 0.1, 0.5, 2, mode="exp_range", gamma=0.9, cycle_momentum=False)
    CyclicLR(o, 0.1, 0.5, 2, scale_fn=lambda cycle: 1 / cycle)
    OneCycleLR(o, [1, 2], 14)
    OneCycleLR(o, 1, None, 2, 7, 0.25, "linear", three_phase=True)
    ReduceLROnPlateau(o, patience=1, cooldown=1, min_lr=[0.002, 0])
    ReduceLROnPlateau(o, "max", 0.5, 0, 1.5, "abs")
    ChainedScheduler([ConstantLR(o, 0.5, 3), ExponentialLR(o, 0.9)])
    SequentialLR(o, [LinearLR(o, 0.1, 1, 3), CosineAnnealingLR(o, 5), StepLR(o, 2)], [3, 8])
    SequentialLR(o, [LambdaLR(o, lambda step: step / 3), CosineAnnealingWarmRestarts(o, 3)], [3])
    SequentialLR(o, [CosineAnnealingWarmRestarts(o, 3), StepLR(o, 2)], [5])
    SequentialLR(o, [LinearLR(o, 0.1, 1, 0), CosineAnnealingLR(o, 9)], [0])
    PolynomialLR(o, 0)
""")
def test_schedulers(code):
    pair = rushlight, torch
    ours, theirs = (scheduled(library, code, 13)[0] for library in pair)
    torch.testing.assert_close(ours, theirs, check_dtype=False, rtol=1e-9, atol=1e-12)
    for writer, reader in (pair, pair[::-1]) if "Plateau" not in code else ():
        saved = passed_through_a_file(scheduled(writer, code, 4)[1], writer, reader)
        torch.testing.assert_close(
            scheduled(reader, code, 9, saved)[0],
            theirs[4:],
            check_dtype=False,
            rtol=1e-9,
            atol=1e-12,
        )
    for done in (2, 4) if "Plateau" not in code else ():
        saved = scheduled(rushlight, code, done)[1]
        assert scheduled(rushlight, code, 13 - done, saved, loads_first=True)[0] == ours[done:]


@table("""
    StepLR(o, 3, 0.5, last)
    MultiStepLR(o, [2, 2, 7], 0.5, last)
    ConstantLR(o, 0.5, 4, last)
    LinearLR(o, 0.5, 0.1, 4, last)
    ExponentialLR(o, 0.9, last)
    PolynomialLR(o, 5, 2, last)
    CosineAnnealingLR(o, 4, 0.01, last)
    CosineAnnealingWarmRestarts(o, 2, 2, 0.01, last)
""")
def test_resuming_from_last_epoch(code):
    def rates(library, last):
        group = {"params": library.ones(1, requires_grad=True), "lr": 0.3, "initial_lr": 0.5}
        names = {"o": library.optim.SGD([group]), "last": last}
        scheduler = eval(code, vars(library.optim.lr_scheduler), names)
        return [scheduler.step() or group["lr"] for _ in range(6)]

    for last in range(8):
        assert rates(rushlight, last) == pytest.approx(rates(torch, last))


@compared
def test_subclasses_hooks_and_copies(torch):
    class Halving(torch.optim.Optimizer):
        def step(self, closure=None):
            for group in self.param_groups:
                for parameter in group["params"]:
                    parameter.data.mul_(group["factor"])

    weight, events = torch.ones(2, requires_grad=True), []
    optimizer = Halving([weight], {"factor": 0.5})
    with optimizer.register_step_pre_hook(lambda *_: events.append(weight.tolist())):
        optimizer.register_step_post_hook(lambda *_: events.append(weight.tolist()))
        optimizer.step()
    optimizer.step(), copy.deepcopy(optimizer).step()
    return events, optimizer.state_dict()


@table("""
    optim.SGD([])
    optim.SGD(leaf(2))
    optim.SGD([leaf(2) * 2])
    optim.SGD([leaf(2)], -1)
    optim.SGD([leaf(2)], nesterov=True)
    optim.Adam([leaf(2)], betas=(0.9, 1.0))
    x = leaf(2); optim.Adam([{"params": x}, {"params": x}])
    optim.Adam([leaf(2)]).load_state_dict(optim.Adam([leaf(2), leaf(2)]).state_dict())
    optim.lr_scheduler.StepLR(optim.SGD([leaf(2)]), 2, last_epoch=3)
    o = optim.SGD([leaf(2)]); s = optim.lr_scheduler.LambdaLR(o, abs); o.add_param_group({"params": leaf(1)}); s.step()
""")
def test_refuses(code):
    refuses(f"optim = torch.optim; {code}")
