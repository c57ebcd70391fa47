"""The transforms, alone and nested, against PyTorch."""

import pytest

from tests.oracle import agrees, refuses, table

NAMES = """from functools import partial; F = torch.nn.functional
vmap, grad, vjp, jvp = torch.vmap, torch.func.grad, torch.func.vjp, torch.func.jvp
jacrev, jacfwd, hessian = torch.func.jacrev, torch.func.jacfwd, torch.func.hessian
def written(x):
    out = torch.zeros(2, 3, dtype=x.dtype); out[0] = x.sin()
    row = out[1]; out[1, 1:] = x[:2] * x[2]; out.mul_(x); row.add_(x.exp())
    return out + row
def from_data(x):
    out = torch.tensor([1.0, 2.0, 3.0], dtype=x.dtype); out[1] = x.prod()
    return out
def masked(x):
    y = x.clone(); y[0] = 1; y[1:].mul_(x[0]); y.masked_fill_(y > 0, 2)
    return y
def without_grad(x):
    with torch.no_grad(): c = x**2
    return (x * c).sum()
"""


@table("""
    vmap(torch.dot)(leaf(4, 3), leaf(4, 3))
    vmap(torch.mul, (1, None), 1)(leaf(3, 4), leaf(2, 3))
    vmap(torch.add, (-1, 0), -1)(leaf(3, 4), leaf(4, 2, 1))
    vmap(vmap(torch.mul, (None, 0)), (0, None))(leaf(3), leaf(4))
    vmap(lambda d, k: {"s": d["a"] * d["b"][0] * k}, ({"a": 0, "b": [None]}, None))({"a": floats(3), "b": [floats(2)]}, 2)
    vmap(lambda x, scale: x * scale)(floats(3, 2), scale=floats(2))
    y = floats(2); vmap(lambda x: (x, y, y, 3), out_dims=(1, 0, None, None))(floats(3, 2))
    vmap(torch.sin, chunk_size=2)(leaf(5, 3))
    vmap(lambda x: x.sum(0))(floats(0, 3))
    vmap(lambda x, i: x[i])(leaf(4, 5, 2), ints(5, 4))
    vmap(lambda x, i: x[:, i], (None, 0))(leaf(2, 5), ints(5, 4, 3))
    vmap(lambda x, i: x[i, :, i])(leaf(4, 5, 2, 5), ints(5, 4, 3))
    m = mask(5); vmap(lambda x: x[m])(leaf(4, 5))
    vmap(lambda x: x * torch.ones(2))(floats(3, dtype=torch.float64))
    vmap(lambda x: x.contiguous(memory_format=torch.contiguous_format).view(-1), 1)(leaf(2, 3, 4))
    vmap(masked)(leaf(4, 3))
    x = floats(4, 3); vmap(lambda x: x.add_(1))(x); x
    vmap(lambda x: x + torch.rand(3), randomness="same")(floats(4, 3))
    vmap(lambda x: x + torch.randn(3), randomness="different")(floats(4, 3))
    vmap(torch.rand_like, randomness="different")(floats(4, 3))
    vmap(torch.rand_like, randomness="same")(floats(4, 3))
    vmap(lambda x: x.clone().normal_(), randomness="same")(floats(4, 3))
    vmap(lambda x: torch.randperm(5), randomness="different")(floats(4))
    vmap(lambda x: torch.randint(9, (2,)), randomness="different")(floats(4))
    vmap(lambda x: F.dropout(x), randomness="different")(floats(4, 6))
    vmap(lambda x: F.dropout(x), randomness="same")(floats(4, 6))
    y = floats(6); vmap(lambda x: F.dropout(y), randomness="different")(floats(4))
    vmap(lambda p: torch.multinomial(p, 2), randomness="different")(floats(4, 6).abs())
    vmap(torch.bernoulli, randomness="different")(floats(4, 6).sigmoid())
    vmap(lambda x: x + torch.rand(3), randomness="same", chunk_size=3)(floats(4, 3))
    vmap(vmap(lambda x: torch.rand(2), randomness="same"), randomness="different")(floats(2, 3))
    grad(lambda x: x.sin().sum())(leaf(3))
    w = leaf(3); grad(lambda x: (x * w).sin().sum())(floats(3).double())
    grad(lambda x, y: (x * y["a"]).sum(), (0, 1))(leaf(3), {"a": leaf(3), "b": leaf(2)})
    grad(lambda x: (x.sum(), [x * 2]), has_aux=True)(floats(3))
    torch.func.grad_and_value(lambda x, y: (x * y).sum(), -1)(leaf(3), leaf(3))
    grad(grad(grad(torch.tanh)))(leaf())
    grad(lambda x: x * grad(lambda y: x * y * y)(x))(leaf())
    grad(without_grad)(leaf(3))
    x = leaf(3); f = torch.no_grad()(grad(lambda x: (x**3).sum())); f(x)
    grad(lambda x: x[x > 0].sum() * x[0].item())(floats(5))
    grad(lambda x: torch.autograd.grad((x**3).sum(), x, create_graph=True)[0].sum())(leaf(3))
    vmap(grad(lambda w, x: (w @ x).tanh().sum()), (None, 0))(leaf(2, 3), leaf(4, 3))
    grad(lambda w, x: vmap(lambda row: (w @ row).tanh())(x).sum())(leaf(2, 3), leaf(4, 3))
    vmap(grad(lambda x: x.max(0).values + x.sort().values[1]))(leaf(4, 3))
    y, pull = vjp(lambda a, b: {"p": a * b, "q": a.sum()}, leaf(3), leaf(3)); pull({"p": leaf(3), "q": leaf()})
    vjp(torch.exp, leaf(3, dtype=torch.complex128))[1](leaf(3, dtype=torch.complex128))
    jvp(lambda a, b: (a * b.exp(), a.sum()), (leaf(3), leaf(3)), (leaf(3), leaf(3)))
    jvp(lambda x: (torch.ones(2), x + 1), (floats(3),), (floats(3),), has_aux=True)
    t = leaf(3); jvp(lambda x: jvp(torch.sin, (x,), (t * x,))[1], (leaf(3),), (leaf(3),))
    jvp(grad(lambda x: (x**3).sum()), (leaf(3),), (leaf(3),))
    jvp(vmap(torch.linalg.inv), (leaf(2, 3, 3),), (leaf(2, 3, 3),))
    jvp(lambda x: x.detach() * x, (floats(3),), (floats(3),))
    y, push = torch.func.linearize(lambda x: x.sin() * x, floats(3)); y, push(floats(3))
    jacrev(written)(floats(3)), jacfwd(written)(floats(3))
    jacrev(from_data)(floats(3)), jacfwd(from_data)(floats(3))
    hessian(written)(floats(3)), jacrev(jacrev(written))(floats(3)), jacrev(jacfwd(written))(floats(3))
    jacrev(lambda a, b: (a * b.sum(), b.sin()), (0, 1))(leaf(2, 2), leaf(3))
    jacfwd(lambda a, b: {"u": a * b.sum(), "v": b.sin()}, (1, 0))(leaf(2, 2), leaf(3))
    jacrev(lambda x: (x.sin(), x.cos()), chunk_size=4)(leaf(3))
    jacrev(lambda x: (x.sin(), x), has_aux=True, chunk_size=1)(floats(3))
    jacfwd(lambda x: (x.sin(), x), has_aux=True)(floats(3))
    jacrev(torch.sin)(leaf()), jacfwd(torch.sin)(leaf())
    vmap(hessian(lambda x: x.softmax(0).square().sum()))(leaf(4, 3))
    jacfwd(jacfwd(lambda x: x.cumprod(0)))(leaf(3))
    x = leaf(3); torch.autograd.grad(x.sin() * x[0], x, leaf(2, 3), is_grads_batched=True)
    torch.autograd.functional.jacobian(lambda a, b: (a * b, b.sum()), (floats(3), floats(3)), vectorize=True)
    torch.autograd.functional.jacobian(torch.sin, leaf(2, 2), True, vectorize=True)
    [*torch.autograd.functional.jacobian(torch.mul, (floats(3), floats(3)), vectorize=True, strategy="forward-mode")]
    torch.autograd.functional.hessian(torch.prod, floats(3), vectorize=True)
    torch.autograd.functional.hessian(torch.prod, floats(3), vectorize=True, outer_jacobian_strategy="forward-mode").detach()
""")
def test_agrees(code):
    agrees(NAMES + code, strides=False)


REFUSED = {
    "vmap(lambda x: x.item())(floats(3))": "reading data",
    "vmap(lambda x: x if x > 0 else -x)(floats(3))": "where()",
    "vmap(lambda x: x.numpy())(floats(3))": "reading data",
    "vmap(lambda x: x[x > 0])(floats(3, 4))": "depend on each sample's data",
    "vmap(torch.nonzero)(floats(3, 4))": "depend on each sample's data",
    "y = floats(4); vmap(y.add_)(floats(3, 4))": "captured",
    "y = floats(4); vmap(y.copy_)(floats(4, 4))": "captured",
    "y = floats(3); grad(lambda x: y.add_(x).sum())(floats(3))": "captured",
    "y = floats(3); grad(lambda x: y[1:].copy_(x[1:]).sum())(floats(3))": "captured",
    "y = floats(3); jvp(lambda x: y.add_(x), (floats(3),), (floats(3),))": "captured",
    "kept = []; vmap(lambda x: kept.append(x) or x)(floats(3)); kept[0] + 1": "escaped",
    "grad(lambda x: torch.from_numpy(x.numpy()).sum())(floats(3))": "reading",
    "vmap(lambda x: torch.rand(()))(floats(3))": "randomness",
    "vmap(torch.bernoulli, randomness='same')(floats(3).sigmoid())": "vary",
    "vmap(lambda x: torch.empty(2).normal_(), randomness='different')(floats(3))": "in place",
    "vmap(lambda x: x.sum(-2))(floats(3, 4))": "-2",
    "vmap(lambda x: x.clone().add_(torch.ones(3, 4)))(floats(3, 4))": "[3, 4]",
    "vmap(torch.add)(floats(3), floats(4))": "[3, 4]",
    "vmap(torch.sin, 2)(floats(3, 4))": "dim 2",
    "vmap(torch.sin, (0, 0))(floats(3))": "in_dims",
    "vmap(torch.sin, None)(floats(3))": "in_dims",
    "vmap(torch.add)(floats(3), 1)": "int",
    "vmap(lambda x: 1)(floats(3))": "out_dims",
    "vmap(torch.sin, out_dims=None)(floats(3))": "varies",
    "vmap(torch.sin, randomness='any')": "'any'",
    "vmap(torch.sin, chunk_size=0)": "chunk_size",
    "vmap(lambda x: x.sum().backward())(leaf(3, 2))": "func.grad()",
    "grad(torch.sin)(floats(3))": "[3]",
    "grad(torch.sum, 1)(floats(3))": "argnums",
    "grad(torch.sum, has_aux=True)(floats(3))": "has_aux",
    "grad(torch.sum)(ints(3, 3))": "int64",
    "vjp(torch.sin, floats(3))[1](floats(2))": "[2]",
    "jvp(torch.sin, floats(3), floats(3))": "tuple",
    "jvp(torch.sin, (floats(3),), (floats(2),))": "[2]",
    "jvp(lambda x: torch.ones(1), (floats(3),), (floats(3),), strict=True)": "strict",
    "jacrev(torch.sin)(floats(3, dtype=torch.complex64))": "complex64",
}


@pytest.mark.parametrize("code", REFUSED)
def test_refuses(code):
    refuses(NAMES + code, REFUSED[code])
