"""Downloads and repositories, from a server on this machine."""

import hashlib
import http.server
import io
import json
import os
import threading
import zipfile
from urllib.error import HTTPError

import pytest

import rushlight as torch
from rushlight import hub
from rushlight.hub import _repositories

HUBCONF = '''
dependencies = ["json"]
from hub_test_sizes import WIDTH
def net(depth=1):
    """A list."""
    return [WIDTH] * depth
'''


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(path := self.path.partition("?")[0])
        if (body := self.server.files.get(path)) is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if "cut" in path else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("TORCH_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("GITHUB_TOKEN", raising=False)
        monkeypatch.setattr(_repositories, "_SITE", server.url)
        monkeypatch.setattr(_repositories, "_API", server.url)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def checkpoint():
    torch.save({"weight": torch.arange(3.0)}, file := io.BytesIO())
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "check_hash"),
    [
        ("net-{}.pt", None),
        ("net-{}.pt", True),
        ("net-20240131.pt", None),
        ("net-deadbeef.pt", False),
        ("net.zip", None),
    ],
)
def test_a_checkpoint_is_downloaded_once(name, check_hash, server, tmp_path):
    body = zipped({"net.pt": checkpoint()}) if name.endswith("zip") else checkpoint()
    server.files[f"/{(name := name.format(hashlib.sha256(body).hexdigest()[:12]))}"] = body
    for _ in range(2):
        state = hub.load_state_dict_from_url(f"{server.url}/{name}?v=1", check_hash=check_hash)
        assert state["weight"].tolist() == [0, 1, 2]
    assert len(server.asked) == 1 and (tmp_path / "hub/checkpoints" / name).read_bytes() == body


@pytest.mark.parametrize(
    ("name", "check_hash", "error"),
    [
        ("net-deadbeef.pt", None, RuntimeError),
        ("net-12345.pt", True, RuntimeError),
        ("cut.pt", None, ConnectionError),
        ("absent.pt", None, HTTPError),
    ],
)
def test_a_failed_download_leaves_nothing(name, check_hash, error, server, tmp_path):
    server.files[f"/{name}".replace("absent", "other")] = checkpoint()
    with pytest.raises(error):
        hub.load_state_dict_from_url(f"{server.url}/{name}", tmp_path, check_hash=check_hash)
    assert os.listdir(tmp_path) == []


def test_a_failed_download_keeps_the_old_file(server, tmp_path):
    server.files["/cut"] = b"newer"
    (path := tmp_path / "file").write_bytes(b"old")
    with pytest.raises(ConnectionError, match="2 of 5 bytes"):
        hub.download_url_to_file(f"{server.url}/cut", path, progress=False)
    assert path.read_bytes() == b"old"


def test_a_repository_runs_only_once_it_is_trusted(server, monkeypatch, tmp_path):
    files = {"top/hubconf.py": HUBCONF, "top/hub_test_sizes.py": "WIDTH = 7"}
    branches = [{"name": "master", "commit": {"sha": "abc123"}}]
    server.files |= {"/me/nets/zipball/master": zipped(files), "/repos/me/nets/tags": b"[]"}
    server.files["/repos/me/nets/branches"] = json.dumps(branches).encode()
    monkeypatch.setattr("builtins.input", lambda question: "n")
    with pytest.raises(PermissionError, match="me/nets is not trusted"):
        hub.load("me/nets", "net")
    assert hub.load("me/nets", "net", depth=2, trust_repo=True) == [7, 7]
    with pytest.raises(ValueError, match="'fork' is no branch or tag"):
        hub.list("me/nets:fork")
    server.files.clear()
    assert hub.list("me/nets") == ["net"] and hub.help("me/nets:master", "net") == "A list."
    with pytest.raises(HTTPError):
        hub.load("me/nets", "net", force_reload=True, skip_validation=True)
    assert hub.load(tmp_path / "hub/me_nets_master", "net", 1, source="local") == [7]
    with pytest.raises(RuntimeError, match="no function 'other'"):
        hub.load("me/nets", "other")
