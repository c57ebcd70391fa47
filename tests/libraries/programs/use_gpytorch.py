"""GPyTorch: exact regression with priors, and a variational classifier."""

import gpytorch
import torch
from gpytorch import kernels, priors
from reporting import digest, show

torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
x, grid = torch.rand(40, 2), torch.rand(5, 2)
y = (6 * x[:, 0]).sin() + x[:, 1] + 0.1 * torch.randn(40)


class Regression(gpytorch.models.ExactGP):
    def __init__(self):
        noise = gpytorch.likelihoods.GaussianLikelihood(priors.HalfCauchyPrior(1.0))
        super().__init__(x, y, noise)
        self.level = gpytorch.means.ConstantMean(priors.NormalPrior(0.0, 2.0))
        matern = kernels.MaternKernel(ard_num_dims=2, lengthscale_prior=priors.GammaPrior(3.0, 6.0))
        self.kernel = kernels.ScaleKernel(matern, priors.LogNormalPrior(0.0, 1.0))

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.level(x), self.kernel(x))


class Classification(gpytorch.models.ApproximateGP):
    def __init__(self):
        posterior = gpytorch.variational.CholeskyVariationalDistribution(8)
        super().__init__(gpytorch.variational.VariationalStrategy(self, x[:8], posterior))
        self.kernel = kernels.ScaleKernel(kernels.RBFKernel())

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))


def fit(name, objective, model, targets):
    optimizer, losses = torch.optim.Adam(objective.parameters(), lr=0.1), []
    for step in range(20):
        optimizer.zero_grad()
        (loss := -objective(model(x), targets)).backward()
        optimizer.step()
        losses.append(loss.item())
    show(name, losses[::5])
    model.eval()


model = Regression()
fit("marginal", gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model), model, y)
predicted = model.likelihood(model(grid))
digest("prediction", predicted.mean, predicted.variance, predicted.rsample(torch.Size([3])))
with gpytorch.settings.max_cholesky_size(0), gpytorch.settings.fast_pred_var(), torch.no_grad():
    model.train().eval()
    show("by_conjugate_gradients", model(grid).mean)

model, likelihood = Classification(), gpytorch.likelihoods.BernoulliLikelihood()
fit("bound", gpytorch.mlls.VariationalELBO(likelihood, model, len(x)), model, (y > 0.5).double())
show("chances", likelihood(model(grid)).probs)
