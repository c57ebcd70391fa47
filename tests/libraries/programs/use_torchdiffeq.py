"""A neural ODE learns a spiral with torchdiffeq, by the adjoint method."""

import torch
from reporting import show
from torch import nn
from torchdiffeq import odeint, odeint_adjoint


class Field(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 2))

    def forward(self, t, y):
        return self.net(y)


torch.manual_seed(0)
start, times = torch.tensor([[2.0, 0.0]]), torch.linspace(0, 1, 8)
truth = odeint(
    lambda t, y: y @ torch.tensor([[-0.1, 2.0], [-2.0, -0.1]]), start, times, method="dopri5"
)
show("end_point", truth[-1])
field = Field()
optimizer = torch.optim.RMSprop(field.parameters(), lr=1e-2)
losses = []
for step in range(5):
    loss = (odeint_adjoint(field, start, times, rtol=1e-5, atol=1e-6) - truth).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
show("losses", losses)
show("rk4", odeint(field, start, times, method="rk4")[-1])
