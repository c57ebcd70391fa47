"""Other people's libraries give PyTorch's results under the launcher."""

import pytest

from .comparing import assert_agrees, run_on_both

ARCHITECTURES = {
    "text encoders": "albert bert big_bird convbert deberta-v2 longformer modernbert xlnet",
    "decoders": "bloom falcon gemma2 gpt2 gpt_neox llama mamba mistral mixtral opt phi3 qwen3 rwkv",
    "encoder-decoders": "bart longt5 m2m_100 marian pegasus switch_transformers t5",
    "vision": "beit clip convnext dinov2 mobilenet_v2 regnet resnet segformer siglip swinv2 vit",
    "speech": "hubert moonshine wav2vec2 wavlm whisper",
}


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_tiny_random_models(kind, tmp_path):
    run_on_both("tiny_models.py", names := ARCHITECTURES[kind].split(), tmp_path)
    for name in names:
        assert_agrees(tmp_path, name)


def test_libraries(tmp_path):
    names = ["generation", "accelerate", "trainer", "einops", "safetensors", "data_science"]
    run_on_both("libraries.py", names, tmp_path)
    for name in names:
        assert_agrees(tmp_path, name)
