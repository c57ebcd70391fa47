"""What quantizing costs a language model in quality, and what it takes in memory.

    python quantized.py [TEXT_FILE]

The peak is that of loading the model in bfloat16, quantizing it to 8 bits and generating. Given a
text, the perplexity of its first tokens is measured too, beside PyTorch's 8 bits.
"""

from __future__ import annotations

import math
import subprocess
import sys
from pathlib import Path
from typing import Any

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WINDOW, WINDOWS = 512, 8


def load(stored: str, quantized: str | None) -> tuple[Any, Any]:
    import torch
    import transformers

    torch.set_grad_enabled(False)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=getattr(torch, stored))
    if quantized:
        quantize = torch.ao.quantization.quantize_dynamic
        quantize(model, {torch.nn.Linear}, getattr(torch, quantized), inplace=True)
    return model, transformers.AutoTokenizer.from_pretrained(MODEL)


def peak() -> str:
    model, tokenizer = load("bfloat16", "qint8")
    model.generate(**tokenizer("A rushlight is", return_tensors="pt"), max_new_tokens=48)
    kilobytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return f"{kilobytes / 1024:.0f} MB"


def perplexity(path: str, quantized: str) -> str:
    model, tokenizer = load("float32", None if quantized == "float32" else quantized)
    text = " ".join(Path(path).read_text(errors="replace").split())[: 8 * WINDOW * WINDOWS]
    tokens = tokenizer(text, return_tensors="pt").input_ids[:, : WINDOW * WINDOWS]
    losses = [model(window, labels=window).loss.item() for window in tokens.split(WINDOW, 1)]
    return f"{math.exp(sum(losses) / len(losses)):.2f}"


def report(library: str, *task: str) -> None:
    launcher = ["-m", "rushlight"] * (library == "rushlight")
    command = [sys.executable, *launcher, __file__, "--serve", *task]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    print(f"{library:10} {task[0]:11} {' '.join(task[2:]):9} {done.stdout.splitlines()[-1]}")


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--serve"]:
        return print({"peak": peak, "perplexity": perplexity}[arguments[1]](*arguments[2:]))
    report("rushlight", "peak")
    for path in arguments:
        for dtype in ("float32", "float16", "qint8", "quint4x2"):
            report("rushlight", "perplexity", path, dtype)
        report("torch", "perplexity", path, "qint8")


if __name__ == "__main__":
    main(sys.argv[1:])
