"""Whole objects pass between the libraries, and what a release stored goes on loading."""

import io
import pickle
import pickletools
import sys
import types
from pathlib import Path

import pytest
import torch

import rushlight
from rushlight._base import stored_names
from tests.files.objects import USES, lookup, made, numbers, public_values
from tests.processes import printed_by

pytestmark = pytest.mark.filterwarnings("ignore")
RELEASES = sorted((Path(__file__).parent / "released").iterdir())


def through(writer, reader, value, weights_only=False, **options):
    writer.save(value, file := io.BytesIO(), **options)
    return reader.load(io.BytesIO(file.getvalue()), weights_only=weights_only)


@pytest.mark.parametrize("code", USES)
@pytest.mark.parametrize("pair", [(rushlight, torch), (torch, rushlight)], ids=["ours", "theirs"])
def test_each_library_uses_the_others_objects(pair, code):
    writer, reader = pair
    loaded = through(writer, reader, x := made(writer, code))
    assert numbers(reader, code, loaded) == pytest.approx(numbers(writer, code, x), abs=1e-5)


def check_objects(release):
    stored = rushlight.load(release / "objects.pt", weights_only=False)
    for objects in (stored, pickle.loads((release / "objects.pickle").read_bytes())):
        for code, x in objects.items():
            wanted = numbers(rushlight, code, made(rushlight, code))
            assert numbers(rushlight, code, x) == pytest.approx(wanted, abs=1e-5), code


def body_of(value):
    """An operator may come back in another of its forms."""
    return value.declaration.body if hasattr(value, "declaration") else value


def check_names(release):
    for path, value in pickle.loads((release / "names.pickle").read_bytes()).items():
        assert body_of(value) is body_of(lookup("rushlight", path)), path


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("files", ["as they are", "gone", "emptied"])
def test_what_a_release_stored_loads(release, files, monkeypatch):
    check_objects(release)  # which also imports what the rest will need
    check_names(release)
    for stored, ours, _ in stored_names.OWN_FILES if files != "as they are" else ():
        if stored == ours:
            continue
        name = f"rushlight.{stored}"
        package, _, leaf = name.rpartition(".")
        monkeypatch.setattr(sys.modules[package], leaf, None, raising=False)
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
        if files == "gone":
            del sys.modules[name]
            monkeypatch.setattr(sys.modules[package], "__path__", [])
    stored_names.publish(vars(rushlight), [])
    check_names(release)
    rushlight.load(release / "objects.pt", weights_only=False)
    assert pickle.loads((release / "objects.pickle").read_bytes()).keys() <= USES.keys()


def test_no_pickle_names_a_private_file():
    values = [*public_values().values(), *(made(rushlight, code) for code in USES)]
    lines = [
        text for code, text, _ in pickletools.genops(pickle.dumps(values, 2)) if code.code == "c"
    ]
    ours = [line for line in lines if line.startswith("rushlight")]
    private = [line for line in ours if stored_names.is_private(line.split()[0])]
    assert ours and [line for line in private if not line.startswith("rushlight._utils ")] == []


def test_pytorch_finds_every_public_name():
    values = public_values()
    theirs, ours = (through(rushlight, library, values) for library in (torch, rushlight))
    assert theirs.keys() == values.keys() and ours == values


def test_classes_have_the_names_that_pytorch_allows_them_by():
    for path in ("optim.AdamW", "optim.Rprop", "Generator", "utils.data.default_collate"):
        ours, theirs = lookup("rushlight", path), lookup("torch", path)
        with torch.serialization.safe_globals([theirs]):
            assert through(rushlight, torch, ours, weights_only=True) is theirs
        with rushlight.serialization.safe_globals([ours]):
            assert through(torch, rushlight, theirs, weights_only=True) is ours
    assert through(rushlight, torch, rushlight.strided, weights_only=True) is torch.strided


def test_a_function_without_a_name_is_refused_when_it_is_saved():
    with pytest.raises(pickle.PicklingError):
        rushlight.save(rushlight.__getattr__, io.BytesIO())


def test_a_generator_in_the_old_format_waits_for_its_bytes():
    generator = rushlight.Generator().manual_seed(5)
    loaded = through(rushlight, rushlight, generator, _use_new_zipfile_serialization=False)
    assert loaded.get_state().equal(generator.get_state())


def test_pytorchs_spectral_norm_takes_a_state_without_the_right_vector():
    layer = through(torch, rushlight, torch.nn.utils.spectral_norm(torch.nn.Linear(4, 3))).eval()
    wanted, state = layer(rushlight.eye(4)), layer.state_dict()
    assert state._metadata[""]["spectral_norm"] == {"weight.version": 1}
    state["weight"] = layer.weight.detach()
    del state["weight_v"]
    layer.load_state_dict(state)
    rushlight.testing.assert_close(layer(rushlight.eye(4)), wanted)


def test_plain_pickles_under_the_alias(tmp_path):
    optimizer = torch.optim.Adagrad([torch.ones(2)])
    (tmp_path / "x").write_bytes(pickle.dumps([optimizer, torch.Generator().manual_seed(4)]))
    code = """
import pickle, rushlight.compat
rushlight.compat.alias_as_torch()
optimizer, generator = pickle.loads(pickle.dumps(pickle.load(open("x", "rb"))))
print(type(optimizer), optimizer.param_groups[0]["params"], generator.initial_seed())
print(pickle.loads(b"ctorch.optim._adaptive\\nAdagrad\\n.") is type(optimizer))
"""
    assert printed_by(code, cwd=tmp_path).splitlines() == [
        "<class 'torch.optim.adagrad.Adagrad'> [tensor([1., 1.])] 4",
        "True",
    ]


def test_every_class_can_be_pickled_under_the_alias():
    code = """
import pickle, rushlight.compat
rushlight.compat.alias_as_torch()
from tests.files.objects import public_values
values = [*public_values().values(), rushlight.__version__]
print(len(values) > 500, pickle.loads(pickle.dumps(values)) == values)
"""
    assert printed_by(code, cwd=Path(__file__).parents[2]) == "True True"


def test_a_new_hook_does_not_take_the_place_of_a_loaded_one(tmp_path):
    layer = "rushlight.nn.utils.weight_norm(rushlight.nn.Linear(1, 1))"
    printed_by(f"import rushlight; rushlight.save({layer}, 'x.pt')", cwd=tmp_path)
    code = "import rushlight; x = rushlight.load('x.pt', weights_only=False); "
    code += "x.register_forward_pre_hook(print); print(len(x._forward_pre_hooks))"
    assert printed_by(code, cwd=tmp_path) == "2"
