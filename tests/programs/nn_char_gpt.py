"""A two-layer character GPT: attention (fused and by hand), tied weights, AdamW, clipping.

Weights and batches come from NumPy, so nothing depends on PyTorch's random stream.
"""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


def show(name, t):
    print(f"{name}:", *(f"{v:.7g}" for v in torch.as_tensor(t).detach().flatten().tolist()))


text = "the quick brown fox jumps over the lazy dog. a rushlight is a small cheap candle. " * 20
chars = sorted(set(text))
data = torch.tensor([chars.index(c) for c in text])
WIDTH, HEADS, CONTEXT = 32, 4, 24


class Block(nn.Module):
    def __init__(self, fused):
        super().__init__()
        self.fused = fused
        self.ln1, self.ln2 = nn.LayerNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.qkv, self.proj = nn.Linear(WIDTH, 3 * WIDTH, bias=False), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )
        self.register_buffer("mask", torch.tril(torch.ones(CONTEXT, CONTEXT)), persistent=False)

    def forward(self, x):
        b, t, c = x.size()
        q, k, v = (
            z.view(b, t, HEADS, -1).transpose(1, 2) for z in self.qkv(self.ln1(x)).split(c, dim=2)
        )
        if self.fused:
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            att = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
            y = F.softmax(att.masked_fill(self.mask[:t, :t] == 0, float("-inf")), dim=-1) @ v
        x = x + self.proj(y.transpose(1, 2).contiguous().view(b, t, c))
        return x + self.mlp(self.ln2(x))


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.ModuleDict(
            dict(token=nn.Embedding(len(chars), WIDTH), place=nn.Embedding(CONTEXT, WIDTH))
        )
        self.blocks = nn.ModuleList([Block(True), Block(False)])
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, len(chars), bias=False)
        self.head.weight = self.embed.token.weight

    def forward(self, index):
        x = self.embed.token(index) + self.embed.place(
            torch.arange(index.size(1), device=index.device)
        )
        for block in self.blocks:
            x = block(x)
        return self.head(self.norm(x))


def init(module):
    if isinstance(module, (nn.Linear, nn.Embedding)):
        module.weight.data.copy_(torch.from_numpy(rng.normal(0, 0.08, tuple(module.weight.shape))))
        if getattr(module, "bias", None) is not None:
            nn.init.zeros_(module.bias)


rng = np.random.RandomState(0)
model = GPT().apply(init)
groups = [
    {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
    {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
]
optimizer = torch.optim.AdamW(groups, lr=4e-3, betas=(0.9, 0.95))
scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1.0, (step + 1) / 5))
losses, norms = [], []
for step in range(41):
    batch = torch.stack(
        [data[i : i + CONTEXT + 1] for i in rng.randint(0, len(data) - CONTEXT, 16)]
    )
    loss = F.cross_entropy(model(batch[:, :-1]).view(-1, len(chars)), batch[:, 1:].reshape(-1))
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    norm = nn.utils.clip_grad_norm_(model.parameters(), 0.8)
    optimizer.step()
    scheduler.step()
    if step % 10 == 0:
        losses.append(loss.item())
        norms.append(norm.item())

show("parameters", sum(p.numel() for p in model.parameters()))
show("losses", losses)
show("grad_norms", norms)
model.eval()
out = data[None, :8]
with torch.no_grad():
    for _ in range(20):
        out = torch.cat((out, model(out[:, -CONTEXT:])[:, -1].argmax(-1, keepdim=True)), dim=1)
show("greedy", out)
