"""Checkpoints in both directions, and damaged and hostile ones."""

import io
import os
import pickle
import struct
import tarfile
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
import safetensors.torch
import torch

import rushlight
from tests.oracle import assert_same
from tests.processes import python

DTYPES = "bool uint8 int8 int16 int32 int64 uint16 half bfloat16 float double cfloat cdouble"


def contents(library):
    base = library.arange(12.0)
    return {
        "dtypes": [library.arange(3).to(getattr(library, name)) for name in DTYPES.split()],
        "shared": (base, base.view(3, 4).T[1:]),
        "lazy": library.tensor([1 + 2j]).conj(),
        "state": OrderedDict(w=library.nn.Parameter(library.ones(2)), empty=library.ones(0, 2)),
        "plain": [library.Size([2]), library.float16, library.device("cpu"), "é", None, 2.5],
    }


def saved(value, library=rushlight, **options):
    library.save(value, file := io.BytesIO(), **options)
    return file.getvalue()


def rezipped(data, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(io.BytesIO(data)) as old:
        records = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as new:
        for name, record in records.items():
            new.writestr(name, change(name.partition("/")[2], record))
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize("way", ["zip", "mmap", "legacy"])
@pytest.mark.parametrize("writer", [rushlight, torch], ids=["ours", "theirs"])
def test_each_library_reads_the_other(writer, way, tmp_path):
    path, written = tmp_path / "a modèl.pt", contents(writer)
    if way == "legacy":
        del written["dtypes"][6]  # PyTorch cannot read its newer dtypes from the old format
    writer.save(written, path, _use_new_zipfile_serialization=way != "legacy")
    ours, theirs = (library.load(path, mmap=way == "mmap") for library in (rushlight, torch))
    assert_same(ours, theirs)
    assert_same(written, theirs) if writer is rushlight else assert_same(ours, written)
    ours["shared"][1].zero_()
    assert ours["shared"][0].sum() == 12 and isinstance(ours["state"]["w"], rushlight.nn.Parameter)


def test_reversed_views_are_saved_as_copies():
    assert torch.load(io.BytesIO(saved(rushlight.arange(3)[::-1]))).tolist() == [2, 1, 0]


def test_big_endian_and_compressed():
    def swapped(name, record):
        if name.startswith("data/"):
            return np.frombuffer(record, "<f4").astype(">f4").tobytes()
        return b"big" if name == "byteorder" else record

    file = rezipped(saved(torch.tensor([1 + 2j]), torch), swapped, zipfile.ZIP_DEFLATED)
    assert rushlight.load(file).item() == 1 + 2j


def test_no_checksums():
    torch.serialization.set_crc32_options(False)
    data = saved(torch.ones(2), torch)
    torch.serialization.set_crc32_options(True)
    assert rushlight.load(io.BytesIO(data)).tolist() == [1, 1]


@pytest.mark.parametrize(
    "place",
    [
        "cpu",
        rushlight.device("cpu"),
        {"mps:0": "cpu"},
        lambda storage, name: storage,
        lambda storage, name: rushlight.serialization.default_restore_location(storage, "cpu"),
    ],
)
def test_map_location(place):
    def moved(name, record):
        return record.replace(b"\3\0\0\0cpu", b"\5\0\0\0mps:0")

    with pytest.raises(RuntimeError, match='map_location="cpu"'):
        rushlight.load(rezipped(saved(rushlight.ones(2)), moved))
    assert rushlight.load(rezipped(saved(rushlight.ones(2)), moved), place).tolist() == [1, 1]


class Settings:
    rate = 1


def test_globals_are_refused_by_name_until_allowed():
    data = saved([Settings(), os.getcwd])
    with pytest.raises(pickle.UnpicklingError, match="Settings"):
        rushlight.load(io.BytesIO(data))
    with rushlight.serialization.safe_globals([Settings]):
        with pytest.raises(pickle.UnpicklingError, match="getcwd"):
            rushlight.load(io.BytesIO(data))
        assert rushlight.load(io.BytesIO(saved(Settings()))).rate == 1
    assert rushlight.load(io.BytesIO(data), weights_only=False)[1] is os.getcwd


GOOD = saved(rushlight.full((100,), 77, dtype=rushlight.uint8))
LEGACY = saved(rushlight.ones(100), _use_new_zipfile_serialization=False)


def with_pickle(old, new):
    return rezipped(GOOD, lambda name, data: data.replace(old, new) if "pkl" in name else data)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (io.BytesIO(GOOD[:-30]), "truncated"),
        (io.BytesIO(LEGACY[:-30]), "truncated"),
        (io.BytesIO(GOOD.replace(b"M" * 100, b"N" * 100)), "CRC"),
        (with_pickle(b"Kd\x85", b"Ke\x85"), "storage"),
        (with_pickle(b"Kdt", b"\x8a\6\0\0\0\0\0\1t"), "bytes"),
        (io.BytesIO(b"version https://git-lfs.github.com/spec/v1\n"), "Git LFS"),
        (io.BytesIO(b'\x10\0\0\0\0\0\0\0{"a":{}}'), "safetensors"),
    ],
    ids=["cut", "cut legacy", "checksum", "past its storage", "huge", "lfs", "safetensors"],
)
def test_damaged_files_are_refused(file, message):
    with pytest.raises((RuntimeError, pickle.UnpicklingError), match=message):
        rushlight.load(file)


@pytest.mark.filterwarnings("ignore")
def test_torchscript_is_named():
    torch.jit.save(torch.jit.trace(torch.nn.ReLU(), torch.ones(1)), file := io.BytesIO())
    with pytest.raises(RuntimeError, match="TorchScript"):
        rushlight.load(io.BytesIO(file.getvalue()))


def test_an_empty_storage_under_two_dtypes():
    empty = rushlight.empty(0)
    loaded = torch.load(io.BytesIO(saved([empty, empty.view(rushlight.int32)])))
    assert [x.dtype for x in loaded] == [torch.float32, torch.int32]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weights_only", [None, True, False])
@pytest.mark.parametrize("variables", ["WEIGHTS", "NO_WEIGHTS", "WEIGHTS NO_WEIGHTS"])
def test_the_environment_decides_as_in_pytorch(variables, weights_only, monkeypatch):
    def outcome(library):
        try:
            return library.load(io.BytesIO(saved(Settings())), weights_only=weights_only).rate
        except (RuntimeError, pickle.UnpicklingError) as error:
            return type(error)

    for name in variables.split():
        monkeypatch.setenv(f"TORCH_FORCE_{name}_ONLY_LOAD", "yes")
    assert outcome(rushlight) == outcome(torch)


@pytest.mark.filterwarnings("ignore")
def test_the_tar_format(tmp_path):
    def dumps(*values):
        return b"".join(pickle.dumps(value, 2) for value in values)

    members = {
        "storages": dumps(1, (1, "cpu", torch.FloatStorage)) + struct.pack("<q5f", 5, *range(5)),
        "tensors": dumps(1, (3, 2, None)) + struct.pack("<2i5q", 2, -1, 2, 2, 1, 2, 0),
        "pickle": b"\x80\x02X\x01\0\0\x003Q.",
    }
    members["storages"] += dumps([(2, 1, 1, 4)])  # a storage that is a part of the first
    with tarfile.open(path := tmp_path / "x.pth", "w") as archive:
        for name, data in members.items():
            (member := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    assert rushlight.load(path, weights_only=False).tolist() == [[1, 3], [2, 4]]
    with pytest.raises(RuntimeError, match="weights_only=False"):
        rushlight.load(path)


@pytest.mark.parametrize("mmap", [False, True])
def test_a_safetensors_path(mmap, tmp_path):
    names = DTYPES.removesuffix("cdouble").split()
    written = {name: torch.arange(6).view(2, 3).to(getattr(torch, name)) for name in names}
    written |= {"empty": torch.ones(0, 2), "number": torch.tensor(2.5)}
    safetensors.torch.save_file(written, path := tmp_path / "x.safetensors", {"format": "pt"})
    loaded = rushlight.load(path, mmap=mmap)
    assert_same([loaded.pop(name) for name in written], list(written.values()))
    assert not loaded and rushlight.load(path, "meta")["half"].is_meta
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(RuntimeError, match="truncated"):
        rushlight.load(path, mmap=mmap)
    rushlight.save(7, path)
    assert rushlight.load(path) == 7


def test_a_tensor_from_a_device_without_storage():
    def wrapped(name, record):
        call = b"\x80\x02ctorch._utils\n_rebuild_device_tensor_from_cpu_tensor\n(%b%b\x89tR."
        others = b"ctorch\nfloat16\nX\5\0\0\0xla:0"
        return call % (record[2:-1], others) if name == "data.pkl" else record

    for place in ("cpu", {"xla:0": "cpu"}):
        loaded = rushlight.load(rezipped(saved(rushlight.ones(2)), wrapped), place)
        assert_same(loaded, torch.ones(2).half())


def test_a_file_from_python_2_with_its_strings_as_bytes():
    def older(name, record):
        return record.replace(b"X\7\0\0\0storage", b"U\7storage").replace(b"X\3\0\0\0c", b"U\3c")

    file = rezipped(saved([rushlight.ones(1), "cat"]), older)
    assert rushlight.load(file, encoding="bytes") == [1, b"cat"]


def test_above_four_gigabytes(tmp_path, full):
    if not full:
        pytest.skip("only with --full")
    huge = rushlight.zeros(2**32 + 64, dtype=rushlight.uint8)
    huge[-1] = 7
    rushlight.save([huge, rushlight.ones(1)], path := tmp_path / "huge.pt")
    del huge
    for library in (rushlight, torch):
        first, second = library.load(path, mmap=True)
        assert (first[-1].item(), second.item()) == (7, 1)
    path.unlink()


def test_show(tmp_path):
    torch.save({"model": {"weight": torch.ones(300, 40)}, "epoch": 3}, tmp_path / "x.pt")
    listing = python("-m", "rushlight", "show", tmp_path / "x.pt").stdout
    assert all(word in listing for word in ("weight", "300, 40", "float32", "epoch"))


@pytest.mark.parametrize(
    "steps", [b"\x85" * 10**6, b"2\x86" * 100], ids=["past the stack", "doubled at each level"]
)
def test_a_key_that_cannot_be_hashed_is_refused(steps):
    hostile = b"\x80\x02})" + steps + b"Ns."
    file = rezipped(saved(None), lambda name, record: hostile if name == "data.pkl" else record)
    with pytest.raises(pickle.UnpicklingError, match="nests tuples"):
        rushlight.load(file)
