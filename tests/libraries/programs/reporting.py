"""How the programs print what they find."""

import torch


def show(name, values):
    print(f"{name}:", *(f"{v:.7g}" for v in torch.as_tensor(values).detach().flatten().tolist()))


def digest(name, *tensors):
    """For each tensor, its size and two numbers that depend on its elements and their order."""
    numbers = []
    for tensor in tensors:
        flat = torch.as_tensor(tensor).detach().double().flatten()
        weights = torch.arange(len(flat), dtype=torch.float64).cos()
        numbers += [len(flat), flat.abs().mean(), flat @ weights / max(len(flat), 1) ** 0.5]
    show(name, numbers)
