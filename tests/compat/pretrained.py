"""Pretrained models from the Hugging Face hub."""

import numpy as np
import torch
import transformers
from PIL import Image
from saving import save_each
from transformers import AutoTokenizer, pipeline

TEXTS = ["A rushlight is a small candle, made in London.", "I love it."]
PIXELS = np.add.outer(np.arange(200), np.arange(300))[..., None] * [1, 2, 3] % 256
SOUND = np.sin(np.arange(16000) ** 1.3 / 90).astype("float32")


def scores(answers):
    flat = [x for part in answers for x in (part if isinstance(part, list) else [part])]
    return {
        "scores": [float(x["score"]) for x in flat],
        "labels": [str(x.get("label") or x.get("token") or x.get("entity")) for x in flat],
    }


def generated(kind, name, text):
    tokenizer, found = AutoTokenizer.from_pretrained(name), {}
    model, batch = (
        kind.from_pretrained(name, dtype=torch.float32),
        tokenizer(text, return_tensors="pt"),
    )
    for way, options in {
        "greedy": {},
        "beams": {"num_beams": 3},
        "sampled": {"do_sample": True, "top_p": 0.9},
    }.items():
        found[way] = model.generate(**batch, max_new_tokens=10, **options)
    labelled = {**batch, "labels": batch["input_ids"]}
    with torch.no_grad():
        found["bfloat16"] = kind.from_pretrained(name, dtype=torch.bfloat16)(
            **labelled
        ).logits.float()
    optimizer = torch.optim.SGD(model.train().parameters(), 1e-3)
    for step in range(2):
        (loss := model(**labelled).loss).backward()
        optimizer.step(), optimizer.zero_grad()
        found[f"loss {step}"] = loss
    return found


def seen(name, kind=transformers.AutoModelForImageClassification):
    pixels = torch.nn.functional.interpolate(
        torch.tensor(PIXELS / 128 - 1).float().permute(2, 0, 1)[None], 224
    )
    with torch.inference_mode():
        return {
            str(dtype): kind.from_pretrained(name, dtype=dtype)(pixels.to(dtype))[0].float()
            for dtype in (torch.float32, torch.bfloat16)
        }


def minilm():
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    return {
        "vectors": (vectors := model.encode(TEXTS)),
        "similarity": model.similarity(vectors, vectors),
    }


def cross_encoder():
    from sentence_transformers import CrossEncoder

    return {
        "scores": CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2").predict([TEXTS, TEXTS[::-1]])
    }


def mpnet():
    return {
        "features": pipeline("feature-extraction", "sentence-transformers/all-mpnet-base-v2")(
            TEXTS[0]
        )
    }


def distilbert():
    return scores(
        pipeline(
            "sentiment-analysis", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
        )(TEXTS)
    )


def bert():
    return scores(pipeline("ner", "dslim/bert-base-NER")(TEXTS[0]))


def roberta():
    return scores(pipeline("fill-mask", "FacebookAI/roberta-base")("A candle gives <mask>."))


def gpt2():
    return generated(transformers.AutoModelForCausalLM, "distilbert/distilgpt2", TEXTS[0])


def llama():
    return generated(
        transformers.AutoModelForCausalLM, "HuggingFaceTB/SmolLM2-135M-Instruct", TEXTS[0]
    )


def t5():
    return generated(
        transformers.AutoModelForSeq2SeqLM,
        "google-t5/t5-small",
        f"translate English to German: {TEXTS[0]}",
    )


def resnet():
    return seen("microsoft/resnet-50")


def vit():
    return scores(
        pipeline("image-classification", "google/vit-base-patch16-224")(
            Image.fromarray(PIXELS.astype("uint8"))
        )
    )


def dinov2():
    return seen("facebook/dinov2-small", transformers.AutoModel)


def whisper():
    return pipeline("automatic-speech-recognition", "openai/whisper-tiny")(
        SOUND, generate_kwargs={"max_new_tokens": 8}
    )


def wav2vec2():
    with torch.no_grad():
        return {
            "logits": transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")(
                torch.tensor(SOUND)[None]
            ).logits
        }


save_each(lambda name: torch.manual_seed(0) and globals()[name]())
