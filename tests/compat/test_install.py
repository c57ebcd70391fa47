"""install-as-torch, with pip and with uv. The only index is a folder of empty wheels."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

UV = shutil.which("uv", path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]))
PROBE = "import torch.nn.functional as F, torch; print(torch.__version__, F.relu(torch.ones(1)))"
PROBED = "2.13.0+rushlight tensor([1.])\n"


needs_uv = pytest.mark.skipif(not UV, reason="uv is not installed")


def write_wheel(folder, name, version, *requirements):
    about = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}/__init__.py", f"__version__ = {version!r}")
        fields = [
            f"Name: {name}",
            f"Version: {version}",
            *map("Requires-Dist: {}".format, requirements),
        ]
        wheel.writestr(f"{about}/METADATA", "\n".join(["Metadata-Version: 2.1", *fields]))
        wheel.writestr(
            f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
        )
        wheel.writestr(f"{about}/RECORD", "")


class Environment:
    """It finds rushlight, and pip if it is to have that, through links."""

    def __init__(self, folder, has_pip):
        self.root, index = folder / "an environment", folder / "index"
        venv.create(self.root, symlinks=True)
        (self.site,) = self.root.glob("lib/*/site-packages")
        for name in ["rushlight", *["pip"] * has_pip]:
            (self.site / name).symlink_to(Path(find_spec(name).origin).parent)
        index.mkdir()
        for wheel in [
            "jinja2 3",
            "torch 2.14.0",
            "vision 1 torch==2.13.0",
            "vision 2 torch==2.14.0",
        ]:
            write_wheel(index, *wheel.split())
        write_wheel(index, "models", "1", "torch", "vision")
        settings = folder / "settings"
        (settings / "pip").mkdir(parents=True)
        (settings / "limits.txt").write_text("models<2")
        (settings / "pip/pip.conf").write_text(f"[global]\nconstraint = {settings}/limits.txt")
        (settings / "uv.toml").write_text(f"no-index = true\nfind-links = ['{index}']")
        self.variables = {
            k: v for k, v in os.environ.items() if not k.startswith(("PIP", "UV", "PYTHON"))
        }
        self.variables |= {
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(index),
            "XDG_CONFIG_HOME": str(settings),
        }
        self.variables |= {"UV": UV or "", "UV_CONFIG_FILE": str(settings / "uv.toml")}
        self.variables |= {"UV_NO_CACHE": "1", "VIRTUAL_ENV": str(self.root)}
        write_wheel(index, "models", "2", "torch", "vision")

    def run(self, *command, fails=False):
        program = UV if command[0] == "uv" else self.root / "bin" / command[0]
        done = subprocess.run(
            [program, *command[1:]],
            env=self.variables,
            cwd=self.root,
            capture_output=True,
            text=True,
        )
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stderr if fails else done.stdout

    def install_as_torch(self, *options, fails=False):
        return self.run("python", "-m", "rushlight", "install-as-torch", *options, fails=fails)

    def installed(self):
        return sorted(path.stem for path in self.site.glob("*.dist-info"))


def test_pip_keeps_the_stand_in_until_it_is_undone(tmp_path):
    environment = Environment(tmp_path, has_pip=True)
    (settings := environment.root / "pip.conf").write_text(
        before := "# mine\n[list]\nformat=json\n"
    )
    environment.install_as_torch()
    environment.run("python", "-m", "pip", "install", "--force-reinstall", "--upgrade", "models")
    # The user's own constraint still holds models back.
    assert environment.installed() == ["jinja2-3", "models-1", "torch-2.13.0+rushlight", "vision-1"]
    environment.run("python", "-m", "pip", "check")
    assert environment.run("python", "-c", PROBE) == PROBED
    (environment.root / "probe.py").write_text(PROBE)
    assert environment.run("torchrun", "probe.py") == PROBED
    environment.install_as_torch("--undo")
    assert settings.read_text() == before and not list(environment.root.glob("share/*"))
    assert "No module named 'torch'" in environment.run("python", "-c", PROBE, fails=True)


@needs_uv
def test_uv_keeps_it_under_the_printed_constraint(tmp_path):
    environment = Environment(tmp_path, has_pip=False)
    environment.install_as_torch()
    advice = environment.install_as_torch()
    environment.variables["UV_CONSTRAINT"] = advice.partition("UV_CONSTRAINT=")[2].split()[0]
    environment.run("uv", "pip", "install", "--upgrade", "models")
    assert environment.installed() == ["jinja2-3", "models-2", "torch-2.13.0+rushlight", "vision-1"]
    environment.run("uv", "pip", "check")
    assert environment.run("python", "-c", PROBE) == PROBED
    environment.install_as_torch("--undo")
    assert "torch-2.13.0+rushlight" not in environment.installed()
    assert not (environment.root / "pip.conf").exists()


@needs_uv
def test_the_wheel_serves_a_locked_project(tmp_path):
    environment = Environment(tmp_path, has_pip=False)
    wheel = environment.root / environment.install_as_torch("--wheel", "wheels").strip()
    contents = wheel.read_bytes()
    environment.install_as_torch("--wheel", "wheels")
    assert wheel.read_bytes() == contents and environment.installed() == []
    assert zipfile.ZipFile(wheel).read("torch/nn/init.pyi") == b"from rushlight.nn.init import *\n"
    environment.run("uv", "init", "--bare", "--name", "mine", "--python", sys.executable)
    environment.run("uv", "add", "--active", wheel, "models")
    assert "2.14" not in (environment.root / "uv.lock").read_text()
    assert environment.run("python", "-c", PROBE) == PROBED


@needs_uv
@pytest.mark.parametrize("options", [[], ["--undo"]])
def test_pytorch_is_left_alone(options, tmp_path):
    environment = Environment(tmp_path, has_pip=False)
    environment.run("uv", "pip", "install", "torch")
    message = environment.install_as_torch(*options, fails=not options)
    assert ("is not installed" if options else "PyTorch 2.14.0") in message
    assert environment.installed() == ["torch-2.14.0"]
    assert not (environment.root / "pip.conf").exists()
