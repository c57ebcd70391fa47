"""Capture, write and run pretrained models in both libraries: python graphs.py [MODEL ...]

It needs transformers, onnx, onnxscript and onnxruntime. Everything runs on one thread.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings

MODELS = {
    "resnet": ("AutoModelForImageClassification", "microsoft/resnet-50"),
    "minilm": ("AutoModel", "sentence-transformers/all-MiniLM-L6-v2"),
    "smollm": ("AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct"),
}


def seconds(action, repeats=1):
    """The least of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(name, folder):
    """PyTorch runs first, and both libraries load the archive that it traced."""
    import onnxruntime
    import torch
    import transformers

    class First(torch.nn.Module):
        def __init__(self):
            super().__init__()
            kind, repository = MODELS[name]
            self.inner = getattr(transformers, kind).from_pretrained(
                repository, dtype=torch.float32
            )
            self.inner.config.use_cache = False

        def forward(self, x):
            return self.inner(x)[0]

    torch.set_num_threads(1)
    model, free, own = First().eval(), torch.export.Dim.DYNAMIC, f"{folder}/{torch.__version__}"
    if name == "resnet":
        example, x, shapes = torch.ones(2, 3, 224, 224), torch.ones(1, 3, 224, 224), [{0: free}]
    else:
        example, x, shapes = torch.ones(2, 8).long(), torch.arange(32)[None], [{0: free, 1: free}]
    writers = {
        "onnx.export": lambda: torch.onnx.export(
            model, (example,), f"{own}.onnx", dynamic_shapes=shapes, verbose=False
        ),
        "export, save": lambda: torch.export.save(
            torch.export.export(model, (example,), dynamic_shapes=shapes), f"{own}.pt2"
        ),
        "jit.trace, save": lambda: torch.jit.trace(model, example).save(f"{folder}/last.pt"),
    }
    with torch.no_grad():
        model(example)  # so that the weights have been read
        found = {}
        if "rushlight" in torch.__version__:
            loaded = torch.jit.load(f"{folder}/last.pt")
        found |= {label: seconds(write) for label, write in writers.items()}
        if "rushlight" not in torch.__version__:
            loaded = torch.jit.load(f"{folder}/last.pt")
        found["run the archive"] = seconds(lambda: loaded(x), 8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(f"{own}.onnx", options)
    found["run in ONNX Runtime"] = seconds(lambda: session.run(None, {"x": x.numpy()}), 8)
    return found


def main():
    if sys.argv[1:2] == ["--serve"]:
        warnings.simplefilter("ignore")
        return print(json.dumps(measure(*sys.argv[2:])))
    print(f"{'milliseconds':30}{'PyTorch':>10}{'rushlight':>10}{'ratio':>7}")
    for name in sys.argv[1:] or MODELS:
        sides = []
        with tempfile.TemporaryDirectory() as folder:
            for launcher in ([], ["-m", "rushlight"]):
                command = [sys.executable, *launcher, __file__, "--serve", name, folder]
                printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
                sides.append(json.loads(printed.stdout.splitlines()[-1]))
        for label, theirs in sides[0].items():
            ours = sides[1][label]
            print(f"{name:8}{label:22}{theirs * 1e3:10.1f}{ours * 1e3:10.1f}{ours / theirs:7.2f}")


if __name__ == "__main__":
    main()
