"""A save to a path is where the user looks, and one that fails leaves the old file."""

import errno
import io
import os
import pickle
import shutil
import tempfile
import threading

import pytest

import rushlight
from tests.processes import printed_by, python


@pytest.fixture
def path(tmp_path):
    rushlight.save(rushlight.ones(5000), path := tmp_path / "x.pt")
    return path


@pytest.fixture
def irreplaceable(path, monkeypatch):
    """As a file that is mounted into a container."""

    def busy(*paths):
        raise OSError(errno.EBUSY, "busy")

    monkeypatch.setattr(os, "replace", busy)
    return path


def test_saving_replaces_the_file_whole(path):
    with pytest.raises((pickle.PicklingError, AttributeError)):
        rushlight.save([rushlight.ones(1), lambda: 0], path)
    mapped = rushlight.load(path, mmap=True)
    with open(path, "r+b"):
        rushlight.save(mapped[:2500] * 2, path)
    assert mapped.sum() == 5000 == rushlight.load(path).sum()
    assert os.listdir(path.parent) == ["x.pt"]


def test_a_reader_and_a_hard_link_keep_the_old_file(path):
    os.link(path, best := path.with_name("best.pt"))
    with open(path, "rb") as reader:
        rushlight.save(7, path)
        assert len(rushlight.load(reader)) == len(rushlight.load(best)) == 5000
    assert rushlight.load(path) == 7


@pytest.mark.parametrize("make", [tempfile.NamedTemporaryFile, tempfile.TemporaryFile])
def test_an_open_temporary_file_holds_each_save(make, tmp_path):
    with make(dir=tmp_path, buffering=0) as file:
        name = file.name if isinstance(file.name, str) else f"/dev/fd/{file.name}"
        for size in (1000, 1, 2000):
            rushlight.save(rushlight.ones(size), name)
            rushlight.save(rushlight.ones(size), wanted := io.BytesIO())
            file.seek(0)
            assert file.read() == wanted.getvalue()
    assert os.listdir(tmp_path) == []


def test_the_owner_the_mode_and_a_symbolic_link_stay(path):
    if os.geteuid() == 0:  # no one else can give a file away
        os.chown(path, 65534, 65534)
    path.chmod(0o640)
    os.utime(path, (0, 0))
    (link := path.with_name("last.pt")).symlink_to(path)
    before = path.stat()
    rushlight.save(7, link)
    after = path.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, 0o100640)
    assert link.is_symlink() and after.st_mtime > 0 and rushlight.load(path) == 7


def test_a_writable_file_in_a_closed_folder():
    code = """
import os, tempfile, rushlight
with tempfile.TemporaryDirectory() as folder:
    rushlight.save(rushlight.zeros(99), path := f"{folder}/x.pt")
    rushlight.load(path)
    os.chmod(path, 0o666), os.chmod(folder, 0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # permissions do not count for root
    rushlight.save(rushlight.ones(1), path)
    os.seteuid(user)
    print(rushlight.load(path).item(), os.listdir(folder))
"""
    assert printed_by(code) == "1.0 ['x.pt']"


def test_a_file_is_not_overwritten_under_its_mapping(irreplaceable):
    mapped = rushlight.load(irreplaceable, mmap=True)
    with pytest.raises(RuntimeError, match="mapped"):
        rushlight.save(7, irreplaceable)
    assert mapped.sum() == 5000
    del mapped
    rushlight.save(7, irreplaceable)
    assert rushlight.load(irreplaceable) == 7 and os.listdir(irreplaceable.parent) == ["x.pt"]


def test_a_full_disk_leaves_a_file_that_cannot_be_replaced(irreplaceable, monkeypatch):
    def run_out(descriptor, start, count):
        os.ftruncate(descriptor, start + count // 2)
        raise OSError(errno.ENOSPC, "full")

    before = irreplaceable.read_bytes()
    monkeypatch.setattr(os, "posix_fallocate", run_out)
    with pytest.raises(OSError, match="full"):
        rushlight.save(rushlight.zeros(9000), irreplaceable)
    assert irreplaceable.read_bytes() == before


def test_ctrl_c_does_not_leave_half_of_each_file(irreplaceable, monkeypatch):
    def interrupted(source, target):
        monkeypatch.setattr(shutil, "copyfileobj", whole)
        target.write(source.read(999))
        raise KeyboardInterrupt

    whole = shutil.copyfileobj
    monkeypatch.setattr(shutil, "copyfileobj", interrupted)
    with pytest.raises(KeyboardInterrupt):
        rushlight.save(rushlight.zeros(5000), irreplaceable)
    assert rushlight.load(irreplaceable).sum() == 0


@pytest.mark.parametrize("kind", ["path", "irreplaceable"])
def test_saves_at_the_same_time_leave_one_of_them(kind, request):
    target, done = request.getfixturevalue(kind), []

    def save(number):
        done.append(rushlight.save(rushlight.full((300_000 + number,), number), target))

    threads = [threading.Thread(target=save, args=(number,)) for number in range(6)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    found = rushlight.load(target)
    assert len(done) == 6 and found.unique().tolist() == [len(found) - 300_000]
    assert os.listdir(target.parent) == ["x.pt"]


def test_the_draft_of_a_killed_save_is_removed_by_the_next(path):
    code = "import os, rushlight; os.fsync = lambda _: os._exit(9); rushlight.save(7, 'x.pt')"
    assert python("-c", code, cwd=path.parent).returncode == 9
    assert len(os.listdir(path.parent)) == 2 and len(rushlight.load(path)) == 5000
    rushlight.save(8, path)
    assert os.listdir(path.parent) == ["x.pt"]


def test_mappings_hold_no_descriptors_and_shared_tensors_one(path):
    before = len(os.listdir("/proc/self/fd"))
    kept = [rushlight.load(path, mmap=True), rushlight.from_file(path, size=4)]
    kept += [rushlight.from_file(path, True, 4), rushlight.ones(3).share_memory_()]
    assert len(os.listdir("/proc/self/fd")) == before + 1
    kept.clear()
    assert len(os.listdir("/proc/self/fd")) == before
    with open("/proc/self/maps") as mappings:
        assert str(path) not in mappings.read()


def test_a_shared_file_stays_behind_its_tensor_in_another_process(tmp_path):
    code = """
import rushlight, rushlight.multiprocessing as mp
from multiprocessing.reduction import ForkingPickler
x = rushlight.from_file("x", True, 2, dtype=rushlight.uint8).share_memory_()
x[0] = 1
ForkingPickler.loads(ForkingPickler.dumps(x))[1] = 2
print(x.tolist(), list(open("x", "rb").read()))
"""
    assert printed_by(code, cwd=tmp_path) == "[1, 2] [1, 2]"
