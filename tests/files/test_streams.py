"""Any object that can be written takes a checkpoint, and any that can be read gives one."""

import bz2
import contextlib
import gc
import gzip
import io
import os
import socket
import threading
import types
import weakref
import zipfile

import cloudpickle
import numpy as np
import pytest
import torch

import rushlight

VALUES = list(range(100_000))


@pytest.fixture(params=[True, False], ids=["zip", "legacy"])
def save(request):
    return lambda value, f: rushlight.save(value, f, _use_new_zipfile_serialization=request.param)


@contextlib.contextmanager
def running(body):
    (thread := threading.Thread(target=body)).start()
    try:
        yield
    finally:
        thread.join()


@pytest.mark.parametrize("most", [None, 1000], ids=["keeps what it is given", "short writes"])
def test_an_object_with_nothing_but_write(save, most):
    pieces = []

    def write(data):
        pieces.append(data[:most])
        return most and len(pieces[-1])

    save(rushlight.tensor(VALUES), types.SimpleNamespace(write=write))
    assert torch.load(io.BytesIO(b"".join(pieces))).tolist() == VALUES


def test_an_object_that_takes_nothing_fails(save):
    with pytest.raises(OSError, match="took none"):
        save(1, types.SimpleNamespace(write=lambda data: 0))


@pytest.mark.parametrize("methods", ["", "readline seek tell"])
def test_an_object_with_short_reads(save, methods):
    save(rushlight.tensor(VALUES), file := io.BytesIO())
    file.seek(0)
    others = {name: getattr(file, name) for name in methods.split()}
    reader = types.SimpleNamespace(read=lambda count: file.read(min(count, 61)), **others)
    assert rushlight.load(reader).tolist() == VALUES


@pytest.mark.parametrize("opener", [open, gzip.open, bz2.open])
def test_checkpoints_that_were_appended_come_back_in_turn(save, opener, tmp_path):
    save(rushlight.ones(1), inner := io.BytesIO())
    values = [list(inner.getvalue()), [1, 2], [3]]  # the first one's data is itself a checkpoint
    for value in values:
        with opener(tmp_path / "log", "ab") as file:
            save(rushlight.tensor(value, dtype=rushlight.uint8), file)
    with opener(tmp_path / "log", "rb") as file:
        assert [rushlight.load(file).tolist() for _ in values] == values
        with pytest.raises(EOFError):
            rushlight.load(file)


@pytest.mark.parametrize("counted_from", ["the archive", "the file"])
def test_between_a_header_and_a_trailer(counted_from):
    rushlight.save(rushlight.arange(3), alone := io.BytesIO())
    (file := io.BytesIO()).write(bytes(100))
    if counted_from == "the archive":
        rushlight.save(rushlight.arange(3), file)
        assert file.getvalue()[100:] == alone.getvalue()
    else:
        with zipfile.ZipFile(alone) as old, zipfile.ZipFile(file, "w") as new:
            for name in old.namelist():
                new.writestr(name, old.read(name))
    end = file.tell()
    file.write(bytes(100_000))
    file.seek(100)
    assert rushlight.load(file).tolist() == [0, 1, 2]
    assert file.tell() == end


def test_archives_with_long_end_records_come_back_in_turn(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    file = io.BytesIO()
    for value in (1, 2):
        rushlight.save(rushlight.full((99,), value), file)
    assert file.getvalue().count(b"PK\6\7") == 2
    file.seek(0)
    assert [rushlight.load(file)[0].item() for _ in "ab"] == [1, 2]


def test_a_connection_that_stays_open(save):
    near, far = socket.socketpair()
    near.settimeout(30)
    with near, far, near.makefile("rb") as source, far.makefile("wb", 0) as sink:  # noqa: SIM117
        with running(lambda: [save(rushlight.tensor(x), sink) for x in (VALUES, [1])]):
            assert [rushlight.load(source).tolist() for _ in "ab"] == [VALUES, [1]]


def test_a_pipe_that_does_not_block(save):
    ends = os.pipe2(os.O_NONBLOCK)
    with open(ends[0], "rb", 0) as source, open(ends[1], "wb", 0) as sink:  # noqa: SIM117
        with running(lambda: save(rushlight.tensor(VALUES), sink)):
            assert rushlight.load(source).tolist() == VALUES


def test_a_named_pipe(save, tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with running(lambda: save(rushlight.tensor(VALUES), path)):
        assert rushlight.load(path).tolist() == VALUES


def test_a_stream_that_is_cut_short(save):
    save(rushlight.tensor(VALUES), file := io.BytesIO())
    with pytest.raises(RuntimeError, match="truncated"):
        rushlight.load(types.SimpleNamespace(read=io.BytesIO(file.getvalue()[:-9]).read))


def test_the_file_is_flushed(save, tmp_path):
    with open(tmp_path / "x", "wb") as file:
        save(rushlight.arange(3), file)
        assert rushlight.load(tmp_path / "x").tolist() == [0, 1, 2]


def test_a_tensor_that_changes_between_its_checksum_and_its_write():
    weights = rushlight.zeros(200_000)

    class Meddling(io.BytesIO):
        def write(self, data):
            weights.add_(1)
            return super().write(data)

    rushlight.save(weights, file := Meddling())
    assert rushlight.load(io.BytesIO(file.getvalue())).shape == weights.shape


def test_a_storage_that_is_resized_meanwhile_fails_the_save(save):
    weights = rushlight.zeros(2)
    with pytest.raises(RuntimeError, match="resized from 8 to 36"):
        save(weights, types.SimpleNamespace(write=lambda data: [weights.resize_(9)]))


def test_nothing_waits_for_the_cycle_collector(save):
    gc.disable()
    try:
        watcher = weakref.ref(memory := np.ones(10))
        save(rushlight.from_numpy(memory), file := io.BytesIO())
        loaded = weakref.ref(rushlight.load(io.BytesIO(file.getvalue())))
        del memory
        assert watcher() is loaded() is None
    finally:
        gc.enable()


def test_cloudpickle_stores_code_and_keeps_pytorchs_names():
    class Local(rushlight.nn.Linear):
        pass

    value = Local(1, 1), lambda x: x + 1
    rushlight.save(value, file := io.BytesIO(), pickle_module=cloudpickle)
    layer, function = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert function(layer.weight).item() == (value[0].weight + 1).item()
    assert rushlight.load(io.BytesIO(file.getvalue()), pickle_module=cloudpickle)[1](1) == 2
