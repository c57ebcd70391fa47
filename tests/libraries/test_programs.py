"""Programs on other people's libraries, under plain `python` where rushlight is installed as torch.

`make test-libraries` makes that environment. Beside each program is what it prints on PyTorch.
"""

import os
import subprocess
from pathlib import Path

import pytest

from tests.test_programs import assert_prints

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("use_*.py"))
DOWNLOAD_MODELS = ("use_hf_image_pipeline", "use_smollm_chat", "use_timm")


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_program(program, request, tmp_path):
    if not (interpreter := request.config.getoption("--libraries")):
        pytest.skip("run `make test-libraries`")
    if program.stem in DOWNLOAD_MODELS and not request.config.getoption("--hub"):
        pytest.skip("it downloads a model; pass --hub")
    done = subprocess.run(
        [os.path.abspath(interpreter), program],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""},
        timeout=600,
    )
    assert_prints(done, program)
