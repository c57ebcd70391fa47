"""opt_einsum with tensors: the backend is inferred, gradients flow, and an expression is reused."""

import opt_einsum
import torch
from reporting import show

torch.manual_seed(0)
basis, integrals = torch.randn(5, 5, requires_grad=True), torch.randn(5, 5, 5, 5)
result = opt_einsum.contract("pi,qj,ijkl,rk,sl->pqrs", basis, basis, integrals, basis, basis)
result.square().mean().backward()
show("result", result[0, 0, 0])
show("gradient", basis.grad[0])
chain = opt_einsum.contract_expression("ij,jk,kl->il", (2, 5), (5, 5), (5, 3))
arrays = [torch.randn(shape).numpy() for shape in [(2, 5), (5, 5), (5, 3)]]
show("from_numpy", chain(*arrays, backend="torch"))
