"""What libraries see of the `torch` alias."""

import pytest

import rushlight
from rushlight._namespace.absent import INERT
from tests.processes import printed_by, python

ALIASED = "import rushlight.compat; rushlight.compat.alias_as_torch(); import torch; "


def test_version_and_metadata():
    code = """
import importlib.metadata, importlib.util
print(importlib.metadata.version("torch"), torch.__version__ >= "2.8", torch.__version__ < (2, 14))
print([bool(importlib.util.find_spec(f"torch{name}")) for name in ("", ".nn", ".jit", ".no")])
print(torch.nn.Tanh.__module__, torch.optim.AdamW.__module__, hasattr(torch, "neuron"))
"""
    assert printed_by(ALIASED + code).splitlines() == [
        "2.13.0+rushlight True True",
        "[True, True, True, False]",
        "torch.nn.modules.activation torch.optim.adamw False",
    ]


def test_it_reaches_child_processes():
    child = "import torch.nn; print(torch.__name__)"
    assert (
        printed_by(
            f"{ALIASED}import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
        )
        == "rushlight"
    )


def test_a_module_does_not_hide_the_function_of_its_name():
    code = (
        "from torch.nn.utils.weight_norm import WeightNorm; print(type(torch.nn.utils.weight_norm))"
    )
    assert printed_by(ALIASED + code) == "<class 'function'>"


def test_it_refuses_once_pytorch_is_imported():
    assert "PyTorch is already imported" in python("-c", "import torch; " + ALIASED).stderr


def test_whole_models_pass_between_the_libraries(tmp_path):
    block = "nn.TransformerEncoderLayer(2, 1, 4, activation='gelu')"
    model = f"nn.Sequential(nn.Conv1d(2, 4, 1), nn.BatchNorm1d(4), {block}).eval()"
    report = "print(m(torch.eye(2)[None]).detach().round(decimals=3).tolist())"
    saving = f"import torch; from torch import nn; m = {model}; torch.save(m, 'm.pt'); {report}"
    loading = f"import torch; m = torch.load('m.pt', weights_only=False); {report}"
    assert printed_by(saving, cwd=tmp_path) == printed_by(ALIASED + loading, cwd=tmp_path)


def test_compiling_returns_the_eager_function():
    model = rushlight.nn.Linear(1, 1)
    assert (
        rushlight.compile(model)
        is rushlight.compile(mode="max-autotune")(model)
        is rushlight.jit.script(model)
        is model
    )
    assert rushlight.jit.unused(member := property(len)) is member


@pytest.mark.parametrize("owner", INERT)
def test_what_is_missing_names_itself(owner):
    module = rushlight
    for step in filter(None, owner.split(".")):
        module = getattr(module, step)
    for name in INERT[owner].split():
        with pytest.raises(NotImplementedError, match=f"torch.{owner}.?{name} is not implemented"):
            getattr(module, name)()
