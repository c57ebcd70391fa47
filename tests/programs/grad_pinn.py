"""A physics-informed network for u'' = -pi^2 sin(pi x): gradients of second derivatives."""

import math

import numpy as np
import torch


def show(name, t):
    print(f"{name}:", *(f"{v:.7g}" for v in torch.as_tensor(t).flatten().tolist()))


rng = np.random.RandomState(0)
params = []
for i, o in [(1, 16), (16, 16), (16, 1)]:
    params.append(
        torch.tensor(rng.normal(0, i**-0.5, (i, o)), dtype=torch.float32, requires_grad=True)
    )
    params.append(torch.tensor(rng.normal(0, 0.3, o), dtype=torch.float32, requires_grad=True))


def net(x):
    h = torch.tanh(x @ params[0] + params[1])
    h = torch.sin(torch.addmm(params[3], h, params[2]))
    return h @ params[4] + params[5]


def derivative(u, x):
    return torch.autograd.grad(u, x, grad_outputs=torch.ones_like(u), create_graph=True)[0]


x = torch.linspace(0, 1, 48).reshape(-1, 1).requires_grad_(True)
m = [torch.zeros_like(p) for p in params]
v = [torch.zeros_like(p) for p in params]
losses = []
for step in range(1, 81):
    u = net(x)
    residual = derivative(derivative(u, x), x) + math.pi**2 * torch.sin(math.pi * x)
    loss = residual.pow(2).mean() + 10 * (u[0] ** 2 + u[-1] ** 2).sum()
    grads = torch.autograd.grad(loss, params)
    if step == 1:
        show("first_grad_norms", torch.stack([g.norm() for g in grads]))
    if step % 16 == 0:
        losses.append(loss.item())
    for p, g, mi, vi in zip(params, grads, m, v):
        mi.mul_(0.9).add_(g, alpha=0.1)
        vi.mul_(0.999).addcmul_(g, g, value=0.001)
        p.data.addcdiv_(mi, (vi / (1 - 0.999**step)).sqrt() + 1e-8, value=-0.003 / (1 - 0.9**step))

show("losses", losses)
show("solution", net(torch.tensor([[0.25], [0.5], [0.75]])).detach())
show("second_derivative", derivative(derivative(net(x), x), x).detach()[12:37:12])


def rosenbrock(p):
    return (100 * (p[1:] - p[:-1] ** 2) ** 2 + (1 - p[:-1]) ** 2).sum()


point = torch.tensor([0.5, -0.3, 1.2])
show("hessian", torch.autograd.functional.hessian(rosenbrock, point))
show("jacobian", torch.autograd.functional.jacobian(lambda p: p.softmax(0) * p.norm(), point))
