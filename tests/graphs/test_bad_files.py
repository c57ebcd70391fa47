"""Files are read without running Python from them, and nonsense gets an exception."""

import io
import pickle
import zipfile

import pytest
import torch

import rushlight
from tests.graphs.scripted import Stateful
from tests.processes import printed_by

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
ROOT = b"\x80\x02c__torch__\nM\n)\x81}b."


def archive(body="return x", data=ROOT, more=""):
    source = f"class M(Module):\n  training : bool\n  def forward(self, x):\n    {body}\n{more}"
    records = {
        "code/__torch__.py": source,
        "data.pkl": data,
        "constants.pkl": b"\x80\x02).",
        "version": "10",
    }
    with zipfile.ZipFile(file := io.BytesIO(), "w") as written:
        for name, text in records.items():
            written.writestr(f"m/{name}", text)
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("import os", "Import"),
        ("return __import__('os')", "__import__"),
        ("return eval('1')", "eval"),
        ("return lambda: 0", "Lambda"),
        ("return [y for y in x]", "ListComp"),
        ("return f'{x}'", "JoinedStr"),
        ("return getattr(x, x)", "getattr"),
        ("return torch.load('f')", "torch.load"),
        ("return torch.from_file('f')", "from_file"),
        ("return torch.apply_(x, x)", "apply_"),
        ("return torch.data_ptr(x)", "data_ptr"),
        ("return torch.os.system('true')", "os.system"),
        ("return ops.load_library('f')", "load_library"),
        ("return ops.os.system('true')", "os.system"),
        ("return ops._os.system('true')", "os.system"),
        ("return ops.late.imported('hub')", "imported"),
        ("return torch.soft_margin_loss(x, x, 2)", "soft_margin_loss"),  # ours has other arguments
        ("return ops.quantized.linear(x)", "quantized.linear"),
    ],
)
def test_other_constructs_are_refused_by_name(body, named):
    with pytest.raises(NotImplementedError, match=named):
        rushlight.jit.load(archive(body))


@pytest.mark.parametrize(
    "body",
    [
        "return x.__class__",
        "return self._modules",
        "return (x).numpy()",
        "return (self).save('f')",
        "self.forward = x",
        "return torch.pop(self)",
    ],
)
def test_pythons_attributes_are_out_of_reach(body):
    with pytest.raises((AttributeError, rushlight.jit.Error)):
        rushlight.jit.load(archive(body))(rushlight.ones(1))


def test_text_and_pickles_run_nothing():
    assert rushlight.jit.load(archive("return torch.format('{0.real} {}', x)"))(1) == "{0.real} 1"
    with pytest.raises(NotImplementedError, match="print"):
        rushlight.jit.load(archive(data=pickle.dumps(print, 2)))
    with pytest.raises(RuntimeError, match="too many steps"):
        rushlight.jit.load(
            archive(more="  def __setstate__(self, s):\n    while True:\n      pass\n")
        )


def exported():
    model = rushlight.nn.Sequential(rushlight.nn.Linear(3, 3), rushlight.nn.LSTM(3, 2))
    program = rushlight.export.export(model, (rushlight.ones(4, 3),), dynamic_shapes=[{0: "n"}])
    rushlight.export.save(program, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "target",
    [
        ("step", "eval"),
        ("operator", "Tensor.apply_", "apply_", 1),
        ("operator", "Tensor.data_ptr", "data_ptr", 1),
        ("library", "_os.system"),
        "os.system",
    ],
)
def test_a_program_calls_only_operators(target):
    contents = rushlight.load(io.BytesIO(exported()))
    contents["nodes"].insert(0, ("call_function", target, "a", ("tuple", ["true"]), {}, None))
    rushlight.save(contents, file := io.BytesIO())
    with pytest.raises(RuntimeError, match="no operator that it may use"):
        rushlight.export.load(io.BytesIO(file.getvalue()))


FUZZ = """
import io, random, re, resource, signal, sys, zipfile, pickle, rushlight as torch
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
load = {{"jit": torch.jit.load, "export": torch.export.load}}[{way!r}]
source = zipfile.ZipFile({path!r})
records = {{name: source.read(name) for name in source.namelist()}}
names = [name for name in records if name.endswith((".py", ".pkl"))]
choose, outcomes = random.Random(0), set()
for turn in range({turns}):
    parts = re.findall(rb"(?s)\\w+|.", records[name := choose.choice(names)])
    for _ in range(choose.randint(1, 2)):
        parts[choose.randrange(len(parts))] = choose.choice([b"", choose.choice(parts), choose.randbytes(1)])
    with zipfile.ZipFile(file := io.BytesIO(), "w") as written:
        for each, text in (records | {{name: b"".join(parts)}}).items():
            written.writestr(each, text)
    signal.setitimer(signal.ITIMER_VIRTUAL, 5)
    try:
        load(io.BytesIO(file.getvalue()))
        outcomes.add("loaded")
    except (RuntimeError, pickle.UnpicklingError):
        outcomes.add("refused")
print(*sorted(outcomes))
"""


@pytest.mark.parametrize("way", ["jit", "export"])
def test_mutated_files(way, tmp_path, pytestconfig):
    path = tmp_path / "model"
    path.write_bytes(torch.jit.script(Stateful()).save_to_buffer() if way == "jit" else exported())
    turns = 20_000 if pytestconfig.getoption("full") else 400
    assert printed_by(FUZZ.format(way=way, path=str(path), turns=turns)) == "loaded refused"
