"""Libraries that need no download, each used in the ordinary way."""

import io
import tempfile

import numpy as np
import torch
from saving import save_each


def tiny_gpt():
    import transformers

    config = transformers.GPT2Config(
        vocab_size=60,
        n_embd=16,
        n_layer=2,
        n_head=2,
        bos_token_id=0,
        eos_token_id=0,
        initializer_range=0.5,
    )
    return transformers.GPT2LMHeadModel(config), torch.randint(1, 60, (2, 5))


def generation():
    model, prompts = tiny_gpt()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        model = type(model).from_pretrained(folder)
    ways = {
        "greedy": {},
        "beams": {"num_beams": 3, "no_repeat_ngram_size": 2},
        "sampled": {"do_sample": True, "top_k": 9, "top_p": 0.9, "repetition_penalty": 1.2},
    }
    return {
        name: model.generate(prompts, max_new_tokens=8, pad_token_id=0, **options)
        for name, options in ways.items()
    }


def accelerate():
    from accelerate import Accelerator, init_empty_weights

    with init_empty_weights():
        assert torch.nn.Linear(2, 2).weight.is_meta
    (model, prompts), accelerator, losses = (
        tiny_gpt(),
        Accelerator(gradient_accumulation_steps=2),
        [],
    )
    model.gradient_checkpointing_enable()
    batches = torch.utils.data.DataLoader(torch.cat([prompts] * 6), 2, shuffle=True)
    model, optimizer, batches = accelerator.prepare(
        model, torch.optim.AdamW(model.parameters(), 0.01), batches
    )
    for batch in batches:
        with accelerator.accumulate(model):
            accelerator.backward(loss := model(batch, labels=batch).loss)
            optimizer.step(), optimizer.zero_grad(), losses.append(loss.item())
    return {"losses": losses}


def trainer():
    import transformers

    model, prompts = tiny_gpt()
    with tempfile.TemporaryDirectory() as folder:
        settings = transformers.TrainingArguments(
            folder,
            num_train_epochs=2,
            per_device_train_batch_size=2,
            learning_rate=0.01,
            report_to=[],
        )
        samples = [{"input_ids": row, "labels": row} for row in torch.cat([prompts] * 2)]
        return {
            "loss": transformers.Trainer(model, settings, train_dataset=samples)
            .train()
            .training_loss
        }


def einops():
    from einops import einsum, rearrange, reduce, repeat
    from einops.layers.torch import EinMix, Rearrange

    x = torch.randn(2, 6, 4, requires_grad=True)
    layers = torch.nn.Sequential(
        Rearrange("b (h w) c -> b h (w c)", h=2), EinMix("b h c -> b h d", "c d", c=12, d=3)
    )
    y = einsum(
        reduce(x, "b n c -> b c", "max"),
        repeat(rearrange(x, "b n c -> n b c")[0], "b c -> b c r", r=2),
        "b c, b c r -> r",
    )
    return {"y": y, "mixed": layers(x), "gradient": torch.autograd.grad(y.sum(), x)[0]}


def safetensors():
    from safetensors.torch import load_file, save_file

    with tempfile.NamedTemporaryFile() as file:
        save_file(
            {"odd": torch.ones(3, dtype=torch.int8), "x": torch.randn(4, 4), "none": torch.ones(0)},
            file.name,
        )
        found = {name: x.clone() for name, x in load_file(file.name).items() if x.numel()}
        with open(file.name, "r+b") as whole:
            whole.truncate(whole.seek(0, io.SEEK_END) - 9)
        try:
            load_file(file.name)
        except Exception as error:
            found["refusal"] = type(error).__name__
    return found


def data_science():
    import pandas as pd
    from matplotlib.figure import Figure
    from sklearn.linear_model import LinearRegression
    from sklearn.metrics import accuracy_score
    from sklearn.model_selection import train_test_split

    x, axes = torch.randn(20, 3), Figure().subplots(3)
    (line,), image = axes[0].plot(x[:, 0], x[:, 1]), axes[1].imshow(x)
    axes[2].scatter(*x.T[:2], c=x[:, 2])
    axes[0].figure.savefig(io.BytesIO())
    return {
        "drawn": np.append(line.get_xydata(), image.get_array().data),
        "counts": axes[2].hist(x[:, 0])[0],
        "means": pd.DataFrame(x).mean().to_numpy() + pd.Series(x[:, 0]).std(),
        "fit": LinearRegression().fit(x, x.sum(1)).coef_,
        "split": train_test_split(x, random_state=0)[1],
        "score": accuracy_score(x[:, 0] > 0, x[:, 1] > 0),
    }


save_each(lambda name: torch.manual_seed(0) and globals()[name]())
