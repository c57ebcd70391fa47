"""Leapfrog n-body and a heat stencil: many small operations, in place and through views."""

import numpy as np
import torch


def show(name, t):
    print(f"{name}:", *(f"{v:.7g}" for v in torch.as_tensor(t).flatten().tolist()))


n, dt, soft = 12, 0.002, 0.1
rng = np.random.RandomState(0)
array = rng.normal(size=(n, 6))
state = torch.from_numpy(array)  # shares memory with array
pos, vel = state[:, :3], state[:, 3:]
mass = torch.linspace(0.5, 1.5, n, dtype=torch.float64)
vel.mul_(0.4)
acc = torch.empty_like(pos)


def accelerate():
    d = pos.unsqueeze(0) - pos.unsqueeze(1)
    inv = d.square().sum(-1).add_(soft).rsqrt_().pow_(3)
    inv.fill_diagonal_(0)
    torch.sum(d * (inv * mass).unsqueeze(-1), dim=1, out=acc)


def energy():
    i, j = torch.triu_indices(n, n, offset=1)
    r = ((pos[i] - pos[j]).pow(2).sum(1) + soft).sqrt()
    return 0.5 * torch.dot(mass, (vel * vel).sum(1)) - (mass[i] * mass[j] / r).sum()


show("energy_start", energy())
accelerate()
trail = state.new_zeros(5, 3)
for step in range(500):
    vel.add_(acc, alpha=dt / 2)
    pos += vel * dt
    accelerate()
    vel.add_(acc, alpha=dt / 2)
    if step % 100 == 0:
        trail[step // 100].copy_(pos[0])
show("energy_end", energy())
show("angular_momentum", (mass[:, None] * torch.linalg.cross(pos, vel)).sum(0))
show("trail", trail)
show("numpy_sees_updates", array[1])
show("view_layout", [*vel.stride(), vel.storage_offset(), int(vel.is_contiguous())])

grid = torch.zeros(24, 24)
grid[0].fill_(100)
grid.t()[0, 1:] = 50
inner = grid[1:-1, 1:-1]
for _ in range(300):
    inner.lerp_((grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]) / 4, 0.8)
show("heat_diagonal", grid.diagonal()[1:-1:4])
