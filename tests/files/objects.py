"""Whole objects, each with an expression that turns it into numbers.

    python -m tests.files.objects FOLDER

stores them, and every public class and function, as the installed version does.
tests/files/released holds what each release wrote.
"""

import importlib
import pickle
import pkgutil
import sys
import types
import warnings
from pathlib import Path

import rushlight
from rushlight._formulas.flags import Kind

LAYER = "x.eval()(ramp(2, 4, 4))"
OPTIMIZERS = "Adadelta Adafactor Adagrad Adam Adamax AdamW ASGD NAdam RAdam RMSprop Rprop SGD"
USES = {
    "nn.LSTM(4, 2, 2, bidirectional=True, proj_size=1)": LAYER,
    "nn.GRU(4, 2, bias=False)": LAYER,
    "nn.LazyLinear(2)": LAYER,
    "nn.LazyConvTranspose1d(2, 1)": LAYER,
    "nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 2, batch_first=True), 1)": LAYER,
    "nn.utils.spectral_norm(nn.Linear(4, 2))": LAYER,
    "hooked(nn.Linear(4, 2))": "x.handle.remove() or x.load_state_dict(x.state_dict()) and x.bias",
    "nn.Linear(1, 1).load_state_dict({}, strict=False)": "[len(x.missing_keys)]",
    **{f"stepped(torch.optim.{name})": "step(x)" for name in OPTIMIZERS.split()},
    "schedules.CyclicLR(sgd(), 0.1, 1, 1, mode='triangular2')": "rates(x)",
    "schedules.CyclicLR(sgd(), 0.1, 1, 1, mode='exp_range', gamma=0.5)": "rates(x)",
    "schedules.OneCycleLR(sgd(), 1, 20)": "rates(x)",
    "schedules.CosineAnnealingWarmRestarts(sgd(), 2)": "rates(x)",
    "schedules.ChainedScheduler([schedules.StepLR(sgd(), 2)])": "rates(x)",
    "data.DataLoader(data.TensorDataset(ramp(4, 2)), 3, True)": "next(iter(x))",
    "torch.Generator().manual_seed(3)": "torch.rand(2, generator=x)",
    "torch.amp.GradScaler('cpu', 8.0, 3.0)": "[x.get_scale(), x.get_growth_factor()]",
    "ramp(2, 3).max(1)": "x.values",
    "[torch.strided, torch.Size([2]), torch.int8]": "[x == [torch.strided, (2,), torch.int8]]",
    "[torch.tanh, torch.special.erf, nn.functional.logsigmoid]": "[f(ramp(1)).item() for f in x]",
    "[torch.linalg.norm, torch.Tensor.sum, torch.Tensor.to]": "x[0](ramp(3)) + x[1](ramp(2))",
}


def after_loading(module, *arguments):
    module.bias.data += 1


def namespace(torch):
    def ramp(*shape):
        return torch.linspace(-1, 1, torch.Size(shape).numel()).mul(7).sin().view(shape)

    def step(optimizer):
        weight = optimizer.param_groups[0]["params"][0]
        weight.grad = ramp(3) + 1
        optimizer.step()
        return weight

    def stepped(kind):
        step(optimizer := kind([torch.nn.Parameter(ramp(3))], lr=0.1))
        return optimizer

    def rates(schedule):
        found = []
        for _ in range(5):
            schedule.optimizer.step()
            schedule.step()
            found += schedule.get_last_lr()
        return found

    def hooked(layer):
        layer.handle = layer.register_forward_hook(print)
        layer.register_load_state_dict_pre_hook(
            importlib.import_module(__spec__.name).after_loading
        )
        return layer

    return {
        **locals(),
        "nn": torch.nn,
        "data": torch.utils.data,
        "schedules": torch.optim.lr_scheduler,
        "sgd": lambda: stepped(torch.optim.SGD),
    }


def made(torch, code):
    torch.manual_seed(1)
    return eval(code, namespace(torch))


def numbers(torch, code, x):
    torch.manual_seed(0)
    result = eval(USES[code], namespace(torch) | {"x": x})
    if isinstance(result, (tuple, list)) and isinstance(result[0], torch.Tensor):
        result = result[0]
    return [float(n) for n in (result if isinstance(result, list) else result.detach().flatten())]


def public_modules(package=rushlight):
    yield package
    for part in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if not part.name.startswith("_") and part.name not in ("compat", "ops", "tensorboard"):
            yield from public_modules(importlib.import_module(f"{package.__name__}.{part.name}"))


def public_values():
    """By module and name: what pickle stores as a name, and PyTorch has under the same one."""
    found = {}
    for module in [*public_modules(), rushlight.Tensor, rushlight.nn.Module]:
        name = module.__spec__.name if isinstance(module, types.ModuleType) else module.__name__
        path = name.replace("rushlight", "").replace("Module", "nn.Module").lstrip(".")
        if (theirs := lookup("torch", path)) is None:
            continue
        for name in dir(module):
            value = (
                getattr(module, name, None) if name[0] != "_" and hasattr(theirs, name) else None
            )
            home = str(getattr(value, "__module__", ""))
            is_ours = home.startswith(("rushlight", "torch")) and ".compat." not in home
            is_plain = getattr(getattr(value, "declaration", None), "kind", None) == Kind.PLAIN
            is_named = is_plain or (
                isinstance(value, (type, types.FunctionType)) and "<" not in value.__qualname__
            )
            is_borrowed = name in ("Method", "Op", "warn")  # a module imported it for its own use
            if is_ours and is_named and not is_borrowed and "_inert_path" not in dir(value):
                found[f"{path}.{name}".lstrip(".")] = value
    return found


def lookup(package, path):
    """A function comes before the module of its name."""
    found = importlib.import_module(package)
    try:
        for name in filter(None, path.split(".")):
            is_there = hasattr(found, name)
            found = (
                getattr(found, name)
                if is_there
                else importlib.import_module(f"{found.__name__}.{name}")
            )
    except ImportError:
        return None
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (folder := Path(sys.argv[1])).mkdir()
    objects = {code: made(rushlight, code) for code in USES}
    rushlight.save(objects, folder / "objects.pt")
    (folder / "objects.pickle").write_bytes(pickle.dumps(objects))
    (folder / "names.pickle").write_bytes(pickle.dumps(public_values()))
