"""Pretrained models give PyTorch's results. `make test-hub` runs this."""

import pytest

from .comparing import assert_agrees, run_on_both

MODELS = """minilm cross_encoder mpnet distilbert bert roberta gpt2 llama t5 resnet vit dinov2
    whisper wav2vec2"""


@pytest.mark.parametrize("name", MODELS.split())
def test_model(name, full, request, tmp_path):
    if not request.config.getoption("--hub") or not (full or name == "minilm"):
        pytest.skip("downloads a model")
    run_on_both("pretrained.py", [name], tmp_path)
    assert_agrees(tmp_path, name)
