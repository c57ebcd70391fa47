"""Time pretrained models beside PyTorch and beside the engine that a user would switch to.

    python inference.py [GLOB ...] [--vary N] [--json FILE]

We and PyTorch run the same transformers program. The rival is llama.cpp for the language model
(run `build_llama_bench.sh` once) and ONNX Runtime for the rest. Each runs in a process of
its own, and they take turns. Our time is the better of the plain model's and `torch.compile`'s.
`error` is the relative distance of a model's output from PyTorch's in float32.
Needs torch, transformers, onnx, onnxruntime and gguf. Exits 1 when a row misses its target,
or is under 0.9 of PyTorch's speed.
"""

from __future__ import annotations

import argparse
import fnmatch
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

CACHE = Path.home() / ".cache" / "rushlight-benchmarks"
MODELS = {
    "language": ("AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "sentence": ("AutoModel", "sentence-transformers/all-MiniLM-L6-v2"),
    "resnet": ("AutoModelForImageClassification", "microsoft/resnet-50"),
    "vit": ("AutoModel", "facebook/dinov2-small"),
}
TEXT = (
    "A rushlight is a small candle, made by soaking the dried pith of a rush in fat. For centuries "
    "it\nwas what poor households burned after dark, because it cost almost nothing and anyone "
    "could make one. "
)


class Row(NamedTuple):
    model: str
    precision: str
    batch: int
    length: int  # tokens, or pixels on a side
    generates: bool = False
    target: float = 1.0  # the rival's time over ours
    error: float = 1e-4


ROWS = {
    "decode float32": Row("language", "float32", 1, 48, generates=True),
    "decode bfloat16": Row("language", "bfloat16", 1, 48, generates=True, target=0.9, error=0.08),
    "decode int8": Row("language", "int8", 1, 48, generates=True, target=0.8, error=0.08),
    "decode 4 bits": Row("language", "int4", 1, 48, generates=True, target=0.7, error=0.35),
    "prompt bfloat16": Row("language", "bfloat16", 1, 256, target=1.2, error=0.08),
    "prompt int8": Row("language", "int8", 1, 256, target=1.2, error=0.08),
    "one sentence": Row("sentence", "float32", 1, 16),
    "32 sentences": Row("sentence", "float32", 32, 48, target=1.1),
    "32 sentences int8": Row("sentence", "int8", 32, 48, error=0.08),
    "resnet-50": Row("resnet", "float32", 1, 224),
    "dinov2": Row("vit", "float32", 1, 224, target=1.1),
}


def varied(row: Row, vary: int) -> Row:
    scale = random.Random(vary * row.length).uniform(0.75, 1.25) if vary else 1
    return row._replace(length=round(row.length * scale))


def inputs_of(row: Row) -> np.ndarray:
    if row.model in ("resnet", "vit"):
        shape = (row.batch, 3, row.length, row.length)
        return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    import transformers

    tokens = transformers.AutoTokenizer.from_pretrained(MODELS[row.model][1]).encode(TEXT) * 40
    length = 12 if row.generates else row.length
    return np.array([tokens[i : i + length] for i in range(row.batch)])


def load(row: Row) -> Any:
    import torch
    import transformers

    kind, name = MODELS[row.model]
    dtype = torch.bfloat16 if row.precision == "bfloat16" else torch.float32
    model = getattr(transformers, kind).from_pretrained(name, dtype=dtype).eval()
    if row.precision in ("int8", "int4"):
        quantize = torch.ao.quantization.quantize_dynamic
        narrow = torch.qint8 if row.precision == "int8" else torch.quint4x2
        model = quantize(model, {torch.nn.Linear}, dtype=narrow, inplace=True)
    return model


def best_time(run: Callable[[], Any]) -> float:
    run()
    times: list[float] = []
    while len(times) < 2 or sum(times) < 1.5:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def run_transformers(row: Row, also_compiled: bool) -> tuple[float, np.ndarray]:
    import torch

    torch.set_grad_enabled(False)
    model, x = load(row), torch.from_numpy(inputs_of(row))
    options = {"logits_to_keep": 1} if row.model == "language" else {}

    def work() -> Any:
        if not row.generates:
            return model(x, **options)
        count = {"min_new_tokens": row.length, "max_new_tokens": row.length}
        return model.generate(x, attention_mask=torch.ones_like(x), do_sample=False, **count)

    seconds = best_time(work)
    if also_compiled:
        model.forward = torch.compile(model.forward)
        seconds = min(seconds, best_time(work))
    return seconds, model(x, **options)[0].float().numpy()


def run_onnx(row: Row) -> tuple[float, np.ndarray]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session, x = onnxruntime.InferenceSession(rival_file(row), options), inputs_of(row)
    return best_time(lambda: session.run(None, {"x": x})), session.run(None, {"x": x})[0]


def run_llama(row: Row) -> tuple[float, None]:
    """Decoding is timed with the same short prompt before it."""
    work = ["-p", "0", "-n", "0", "-pg", f"12,{row.length - 1}"]
    work = work if row.generates else ["-p", str(row.length), "-n", "0"]
    threads = str(len(os.sched_getaffinity(0)))
    command = [CACHE / "llama-bench", "-m", rival_file(row), "-t", threads, "-r", "4", *work]
    command += ["-o", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return min(json.loads(done.stdout)[0]["samples_ns"]) / 1e9, None


def rival_file(row: Row) -> str:
    if row.model == "language":
        return str(CACHE / f"language-{row.precision}.gguf")
    return str(CACHE / f"{row.model}-{row.precision}-{row.batch}x{row.length}.onnx")


def write_onnx(row: Row) -> None:
    import torch

    class FirstOutput(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = load(row._replace(precision="float32"))

        def forward(self, x: Any) -> Any:
            return self.model(x)[0]

    path, x = rival_file(row), torch.from_numpy(inputs_of(row))
    torch.onnx.export(FirstOutput().eval(), (x,), path, input_names=["x"], dynamo=False)
    if row.precision == "int8":
        from onnxruntime.quantization import quantize_dynamic

        quantize_dynamic(path, path, op_types_to_quantize=["MatMul"])


def write_gguf(row: Row) -> None:
    """The same weights for llama.cpp. It is only timed, so there is no vocabulary."""
    import gguf

    model = load(row._replace(precision="float32"))
    config, writer = model.config, gguf.GGUFWriter(rival_file(row), "llama")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(2048)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    stored = {"float32": "F32", "bfloat16": "F16", "int8": "Q8_0", "int4": "Q4_0"}[row.precision]
    for name, weight in model.named_parameters():
        kind = gguf.GGMLQuantizationType[stored if weight.ndim == 2 else "F32"]
        data = gguf.quants.quantize(weight.detach().numpy(), kind)
        writer.add_tensor(names.get_name(name, [".weight"]), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def serve(role: str, row: Row) -> None:
    """One role's turn, in this process. Prints seconds, peak megabytes and the output."""
    if role == "convert":
        return (write_gguf if row.model == "language" else write_onnx)(row)
    if role == "rival":
        seconds, output = (run_llama if row.model == "language" else run_onnx)(row)
    else:
        if role == "torch" and row.precision == "int4":  # PyTorch stops at 8 bits
            row = row._replace(precision="int8")
        seconds, output = run_transformers(row, also_compiled=role == "ours")
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    print(json.dumps([seconds, peak, None if output is None else output.ravel()[:50000].tolist()]))


def turn(role: str, row: Row, library: str) -> Any:
    launcher = ["-m", library] if role == "ours" and library != "torch" else []
    command = [sys.executable, *launcher, __file__, "--serve", role, json.dumps(row)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{role}: {(done.stderr.strip().splitlines() or ['died'])[-1][:110]}")
    return json.loads(done.stdout.splitlines()[-1]) if role != "convert" else None


def measure(row: Row, library: str, turns: int) -> dict[str, Any]:
    if not Path(rival_file(row)).exists():
        turn("convert", row, library)
    found: dict[str, Any] = {}
    outputs = {}
    for role in ["torch", "rival", "ours"] * turns:
        try:
            seconds, peak, outputs[role] = turn(role, row, library)
        except RuntimeError as error:
            return found | {"fault": str(error)}
        found[role], found[f"{role}_mb"] = min(seconds, found.get(role, seconds)), peak
    plain = row._replace(precision="float32")
    exact = np.array(outputs["torch"] if row == plain else turn("torch", plain, library)[2])
    for role in ("ours", "torch"):
        found[f"{role}_error"] = np.linalg.norm(outputs[role] - exact) / np.linalg.norm(exact)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("globs", nargs="*", default=["*"])
    parser.add_argument("--library", default="rushlight")
    parser.add_argument("--vary", type=int, default=0, help="seed for other lengths")
    parser.add_argument("--turns", type=int, default=2)
    parser.add_argument("--json", help="write the rows to this file")
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.serve[0], Row(*json.loads(options.serve[1])))
        return 0
    CACHE.mkdir(parents=True, exist_ok=True)
    print(f"{'ms':18} {'ours':>7} {'PyTorch':>7} {'rival':>7} vs torch vs rival  target  error  MB")
    results, ratios, short = {}, [], []
    for name, row in ROWS.items():
        if not any(fnmatch.fnmatch(name, glob) for glob in options.globs):
            continue
        found = results[name] = measure(varied(row, options.vary), options.library, options.turns)
        times = " ".join(f"{found.get(k, np.nan) * 1e3:7.1f}" for k in ("ours", "torch", "rival"))
        if "fault" in found:
            print(f"{name:18} {times} FAULT {found['fault']}", flush=True)
            short.append(name)
            continue
        ratios.append(found["rival"] / found["ours"])
        print(
            f"{name:18} {times} {found['torch'] / found['ours']:8.2f} {ratios[-1]:8.2f} "
            f"{row.target:7.1f} {found['ours_error']:6.0e} {found['ours_mb']:4.0f}",
            flush=True,
        )
        behind = ratios[-1] < row.target or found["torch"] / found["ours"] < 0.9
        if behind or found["ours_error"] > row.error:
            short.append(name)
    if options.json:
        Path(options.json).write_text(json.dumps(results, indent=1))
    mean = statistics.geometric_mean(ratios) if ratios else 0
    print(f"{mean:.2f}x the rivals; {len(short)} of {len(results)} rows short: {', '.join(short)}")
    return 1 if short or not results else 0


if __name__ == "__main__":
    sys.exit(main())
