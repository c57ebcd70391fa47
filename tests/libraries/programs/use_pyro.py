"""Bayesian linear regression with Pyro: variational inference, the predictive, and a short NUTS chain."""

import pyro
import pyro.distributions as dist
import torch
from pyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO
from pyro.infer.autoguide import AutoNormal
from reporting import show


def model(x, y=None):
    slope = pyro.sample("slope", dist.Normal(0.0, 3.0))
    noise = pyro.sample("noise", dist.HalfNormal(1.0))
    with pyro.plate("data", len(x)):
        return pyro.sample("y", dist.Normal(slope * x, noise), obs=y)


torch.set_default_dtype(torch.float64)
pyro.set_rng_seed(0)
x = torch.randn(40)
y = 1.5 * x + 0.3 * torch.randn(40)
guide = AutoNormal(model)
svi = SVI(model, guide, pyro.optim.Adam({"lr": 0.05}), Trace_ELBO())
show("losses", [svi.step(x, y) for step in range(100)][::20])
show("medians", torch.stack(list(guide.median().values())))
show("predictive", Predictive(model, guide=guide, num_samples=20)(x[:3])["y"].mean(0))
chain = MCMC(NUTS(model, max_tree_depth=4), num_samples=15, warmup_steps=15, disable_progbar=True)
chain.run(x, y)
show("nuts_slope", chain.get_samples()["slope"].mean())
