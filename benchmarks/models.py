"""Time pretrained models beside PyTorch, through transformers: python models.py [CASE ...]

Each run is a process of its own, and the libraries take turns. The models come from the hub.
"""

import argparse
import os
import subprocess
import sys
import time
from typing import NamedTuple

PRELUDE = """
import time, torch, transformers
def best_of(count, run):
    times = []
    for _ in range(count):
        start = time.perf_counter(); run(); times.append(time.perf_counter() - start)
    return min(times)
torch.set_grad_enabled(False)
seconds = 0
"""
REPORT = """
print(seconds, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024)
"""
EMBEDDING = """
name = "sentence-transformers/all-MiniLM-L6-v2"
tokenizer, model = transformers.AutoTokenizer.from_pretrained(name), transformers.AutoModel.from_pretrained(name)
def embed(texts):
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    mask = batch["attention_mask"].unsqueeze(-1)
    return torch.nn.functional.normalize((model(**batch)[0] * mask).sum(1) / mask.sum(1))
"""


class Case(NamedTuple):
    program: str  # leaves its time in `seconds`, or 0 for that of the whole process
    target: float


CASES = {
    "one sentence": Case(EMBEDDING + "embed(['A rushlight is a small, cheap candle.'])", 2),
    "256 sentences": Case(
        EMBEDDING
        + """
texts = [f"Sentence {i} is about {'small, cheap and ' * (i % 5)}bright candles." for i in range(256)]
seconds = best_of(4, lambda: [embed(texts[i : i + 32]) for i in range(0, 256, 32)])
""",
        1.2,
    ),
    "64 tokens": Case(
        """
model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
prompt = torch.arange(100, 112)[None]
seconds = best_of(3, lambda: model.generate(prompt, min_new_tokens=64, max_new_tokens=64))
""",
        1.3,
    ),
    "one image": Case(
        """
model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
image = torch.randn(1, 3, 224, 224)
seconds = best_of(15, lambda: model(image))
""",
        1.1,
    ),
}


def run(launcher: list[str], case: Case, offline: bool) -> tuple[float, float]:
    """Seconds, and the peak of resident megabytes."""
    command = [sys.executable, *launcher, "-c", PRELUDE + case.program + REPORT]
    env, start = os.environ | {"HF_HUB_OFFLINE": "1"} if offline else None, time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, megabytes = map(float, done.stdout.split()[-2:])
    return seconds or time.perf_counter() - start, megabytes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--turns", type=int, default=3)
    options, failed = parser.parse_args(), 0
    print(
        f"{'':14} {'ours, s':>8} {'PyTorch':>8} {'times':>6} {'target':>6} "
        f"{'ours, MB':>9} {'PyTorch':>8}"
    )
    for name in options.cases:
        case, sides = CASES[name], (["-m", "rushlight"], [])
        run(sides[0], case, offline=False)  # which fetches the model
        turns = [
            [run(launcher, case, offline=True) for launcher in sides] for _ in range(options.turns)
        ]
        (ours, our_peak), (theirs, their_peak) = map(min, zip(*turns))
        failed += theirs / ours < case.target or our_peak >= their_peak
        print(
            f"{name:14} {ours:8.3f} {theirs:8.3f} {theirs / ours:6.2f} {case.target:6.1f} {our_peak:9.0f} {their_peak:8.0f}",
            flush=True,
        )
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
