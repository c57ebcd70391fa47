"""What libraries see of the `torch` alias."""

import ast
import re
from pathlib import Path

import pytest
import torch

import rushlight
from rushlight._namespace.absent import INERT, INSTEAD, OUT_OF_SCOPE
from tests.oracle import agrees, table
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
    child = "import torch.nn; print(torch.__spec__.name)"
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


def test_a_mark_for_the_scripter_changes_nothing():
    assert rushlight.jit.unused(member := property(len)) is member


@pytest.mark.parametrize("owner", INERT)
def test_what_is_missing_names_itself(owner):
    module = rushlight
    for step in filter(None, owner.split(".")):
        module = getattr(module, step)
    for name in INERT[owner].split():
        with pytest.raises(NotImplementedError, match=f"torch.{owner}.?{name} is not implemented"):
            getattr(module, name)()


def test_names_are_pytorchs():
    code = """
import pickle, torch.nn.functional as F
from torch.autograd.gradcheck import gradcheck
functions = F.relu, torch.add, torch.nn.init.zeros_, torch.finfo, torch.autograd.gradcheck
print(torch.__name__, F.__name__, *[f.__module__ for f in functions], gradcheck is functions[-1])
print([pickle.loads(pickle.dumps(f)) for f in functions] == list(functions))
"""
    assert printed_by(ALIASED + code).splitlines() == [
        "torch torch.nn.functional torch.nn.functional torch torch.nn.init torch torch.autograd True",
        "True",
    ]


def test_an_absent_module_says_what_to_use():
    code = """
import importlib.util
print(importlib.util.find_spec("torch.nested"), hasattr(torch, "nested"))
for statement in "import torch.nested", "from torch import nested", "import torch.nonsense":
    try:
        exec(statement)
    except ImportError as error:
        print("pad_sequence" in str(error))
"""
    assert printed_by(ALIASED + code).split() == ["None", "False", "True", "True", "False"]


def test_every_reason_has_advice_and_no_message_cites_a_page():
    assert INSTEAD.keys() >= OUT_OF_SCOPE.keys()
    for path in Path(rushlight.__file__).parent.rglob("*.py"):
        tree = ast.parse(path.read_text())
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        texts = [n for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in docstrings]
        assert not [n.value for n in texts if re.search(r"\w\.md\b", str(n.value))], path


def test_stand_ins_need_no_alias():
    from rushlight.utils.model_zoo import load_url

    from rushlight.jit import is_scripting

    assert not is_scripting() and load_url is rushlight.hub.load_state_dict_from_url


@pytest.mark.parametrize(
    "code",
    [
        "ours + theirs",
        "theirs + ours",
        "rushlight.cat([ours, theirs])",
        "torch.cat([theirs, ours])",
        "theirs[ours.long()]",
        "torch.nn.Linear(2, 2)(ours)",
        "rushlight.nn.Linear(2, 2)(theirs)",
        "torch.nn.functional.relu(ours)",
        "torch.mv(rushlight.nn.Linear(2, 2).weight, theirs)",
        "rushlight.optim.SGD([theirs], 1)",
    ],
)
@pytest.mark.filterwarnings("ignore:Defining your")
def test_mixing_with_pytorch_is_refused(code):
    names = {"ours": rushlight.ones(2), "theirs": torch.ones(2)}
    with pytest.raises(TypeError, match="rushlight's"):
        eval(code, {"torch": torch, "rushlight": rushlight, **names})


@table("""
    torch._C._nn._parse_to("cpu", torch.half, True)
    torch._C._nn._parse_to(floats(1, dtype=torch.float64), non_blocking=True)
    torch._C._nn._parse_to(torch.half, memory_format=torch.channels_last)
    torch._C._nn._parse_to(device="meta")
    torch._shape_as_tensor(floats(2, 0, 3))
    torch.sparse_csr, floats(1).layout == torch.sparse_coo, torch.uint4
    torch._tensor_str._tensor_str(floats(2, 30), 3), torch._tensor_str.PRINT_OPTS.threshold
    torch._tensor_str._add_suffixes("x(", ["a=1", "b=2"], 2, force_newline=True)
    a, b = torch.nn.Parameter(floats(2)), ints(5, 3); a.tag = 1; torch.utils.swap_tensors(a, b); a, b, b.tag, type(b).__name__
""")
def test_answers(code):
    agrees(code)
