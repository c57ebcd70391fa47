"""safetensors round trips: files, bytes, lazy slices, many dtypes and tied weights."""

import os
import tempfile

import torch
from safetensors import safe_open
from safetensors.torch import load, load_file, load_model, save, save_file, save_model


def show(name, t):
    print(f"{name}:", *(f"{v:.7g}" for v in torch.as_tensor(t).detach().flatten().tolist()))


def tied():
    model = torch.nn.Sequential(torch.nn.Embedding(6, 4), torch.nn.Linear(4, 6, bias=False))
    model[1].weight = model[0].weight
    return model


base = torch.arange(1, 25).reshape(6, 4) / 7
names = ["float32", "float64", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8"]
tensors = {n: (base * 10).to(getattr(torch, n)) for n in names}
tensors.update(
    mask=base > 1,
    scalar=torch.tensor(2.5),
    empty=torch.zeros(0, 3),
    transposed=base.t().contiguous(),
)

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "tensors.safetensors")
    save_file(tensors, path, metadata={"format": "pt"})
    show("file_bytes", os.path.getsize(path))
    for label, got in (("file", load_file(path)), ("bytes", load(save(tensors)))):
        show(
            f"{label}_equal",
            [int(got[k].dtype == v.dtype and torch.equal(got[k], v)) for k, v in tensors.items()],
        )
    show("sums", [load_file(path)[n].double().sum().item() for n in names])
    with safe_open(path, framework="pt", device="cpu") as f:
        show("slice", f.get_slice("float32")[1:3, 2:])
        show("bfloat16_slice", f.get_slice("bfloat16")[4:].float())
        kept = f.get_tensor("float32")
    kept.mul_(2)  # outlives the handle, and must not write to the file
    show("written_and_on_disk", [kept.sum().item(), load_file(path)["float32"].sum().item()])

    try:
        save_file({"a": base, "b": base[:2]}, os.path.join(folder, "shared.safetensors"))
        show("shared_refused", 0)
    except RuntimeError:
        show("shared_refused", 1)

    source, target = tied(), tied()
    source[0].weight.data.copy_(base)
    path = os.path.join(folder, "model.safetensors")
    save_model(source, path)
    load_model(target, path)
    show("tied_keys", len(load_file(path)))
    show("tied_output", target(torch.tensor([2])))
