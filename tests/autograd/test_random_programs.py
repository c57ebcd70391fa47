"""Seeded random programs of views, writes and gradients, run line by line beside PyTorch."""

import random
import warnings

import pytest
import torch

import rushlight
from tests.oracle import Inputs, assert_same

BATCHES = 20

# In a line, {x} and {y} are earlier tensors; {like} is one that broadcasts to {x} and shares no
# memory with it; {dim} is a dim of {x}, {i} an index along it, and {key} and {fancy} index {x}.
VIEWS = """{x}[{key}]; {x}.transpose({dim}, -1); {x}.unsqueeze({dim}); {x}.squeeze(); {x}.view(-1)
    {x}.reshape(-1); {x}.select({dim}, {i}); {x}.narrow({dim}, {i}, 1); {x}.diagonal()
    {x}.movedim({dim}, 0); {x}.unbind({dim})[{i}]; {x}.chunk(2, {dim})[-1]; {x}.conj(); {x}.real
    {x}.tensor_split(2, {dim})[0]; {x}.unfold({dim}, 1, 2); {x}.view_as({x}); {x}.detach()
    {x}.mT if {x}.ndim else {x}
    {x}[None].expand(2, *{x}.shape); {x}.contiguous(); {x}.flatten()"""
COMPUTATIONS = """{x} * {like}; {x} + {like}; {like} - {x} * 2; {x}.sin(); {x}.tanh(); {x}.clone()
    {x}.sum({dim}); {x}.mean({dim}, True); {x} * {y}.sum(); {x}[{fancy}]; {x}.flip({dim}); {x} ** 2
    torch.cat(({x}, {x}), {dim}); {x} @ {x}.mT; {x}.cumsum({dim}); {x}.clone(); {x} + 1
    torch.where(mask(*{x}.shape), {x}, {like})"""
WRITES = """{x}.add_({like}); {x}.mul_({like}); {x}.copy_({like}); {x}.mul_(0.5); {x}.zero_()
    {x}.sub_({like}, alpha=2); {x}.tanh_(); {x}.sin_(); {x}.fill_({y}.sum()); {x}.cumsum_({dim})
    {x}.masked_fill_(mask(*{x}.shape), 2); {x}[{key}] = 1.5; {x}[{key}] = {y}.sum(); {x}.neg_()
    {x}[{fancy}] = {y}.sum(); {x}[{fancy}] *= 3; {x}[{key}] += 1; {x}.data.add_(1)
    {x}.index_add_({dim}, torch.tensor([{i}, {i}]), torch.cat([{x}.narrow({dim}, 0, 1)] * 2, {dim}))
    torch.no_grad()({x}.add_)(1); {x}.detach_(); wanted({x}); {x}.detach_(); wanted({x})
    {x}.requires_grad_(False)"""
KINDS = [
    [line.strip() for line in text.replace("\n", ";").split(";")]
    for text in (VIEWS, COMPUTATIONS, WRITES)
]


class Machine:
    def __init__(self, library):
        self.library, self.inputs = library, Inputs(library)
        self.names = {"torch": library, "leaf": self.inputs.leaf, "mask": self.inputs.mask}
        self.names |= {"floats": self.inputs.floats, "wanted": self.wanted}

    def wanted(self, tensor):
        """Make the tensor require a gradient, which is then compared too."""
        if not any(tensor is leaf for leaf in self.inputs.leaves):
            self.inputs.leaves.append(tensor)
        tensor.requires_grad_()

    def run(self, line):
        """The error, if any."""
        try:
            exec(line, self.names)
        except (RuntimeError, IndexError) as error:
            return error
        return None

    def gradients(self, outputs, create_graph):
        outputs = [y for y in outputs if y is not None and y.requires_grad]
        seeds = [self.inputs.floats(*y.shape, dtype=y.dtype) for y in outputs]
        leaves = [leaf for leaf in self.inputs.leaves if leaf.requires_grad]
        found = self.library.autograd.grad(
            outputs, leaves, seeds, True, create_graph, materialize_grads=True
        )
        return [grad + leaf * 0 for grad, leaf in zip(found, leaves)]


def random_line(chance, tensors, dtype):
    name = chance.choice(list(tensors)[-4:] if chance.random() < 0.6 else list(tensors))
    x, kind = tensors[name], chance.choices(KINDS, (4, 3, 4))[0]
    dim = chance.randrange(max(x.ndim, 1))
    partners = [
        other
        for other, tensor in tensors.items()
        if tensor.shape == x.shape[x.ndim - tensor.ndim :]
        and tensor.untyped_storage() is not x.untyped_storage()
    ]
    items = [(":", "1:", "::2", str(chance.randrange(n or 1)), "-1:") for n in x.shape]
    line = chance.choice(kind).format(
        x=name,
        y=chance.choice(list(tensors)),
        like=chance.choice([*partners, f"floats(*{name}.shape, dtype={dtype})"]),
        dim=dim,
        i=chance.randrange(x.size(dim) or 1) if x.ndim else 0,
        key=", ".join(map(chance.choice, items)) or "...",
        fancy=chance.choice([":, " * dim + "[-1]", f"mask(*{name}.shape)", "[0], ..."]),
    )
    if kind is not KINDS[2]:
        return f"t{len(tensors)} = {line}"
    # What a write does to an element that a tensor holds twice is not defined.
    is_expanded = any(size > 1 and step == 0 for size, step in zip(x.shape, x.stride()))
    return "pass" if is_expanded else line


def check_program(seed, lines):
    chance, theirs, ours = random.Random(seed), Machine(torch), Machine(rushlight)
    dtype = chance.choice(["torch.float64"] * 4 + ["torch.complex128"])
    shape = [chance.randint(1, 4) for _ in range(chance.randint(1, 3))]
    pending = [f"t0 = leaf(*{shape}, dtype={dtype}) * 1", f"t1 = leaf({shape[-1]}, dtype={dtype})"]
    pending.append(f"t2 = floats(*{shape[::-1]}, dtype={dtype})")
    for _ in range(chance.randint(6, 16)):
        tensors = {k: v for k, v in theirs.names.items() if isinstance(v, torch.Tensor)}
        lines.append(line := pending.pop(0) if pending else random_line(chance, tensors, dtype))
        for name in tensors:  # with a stale history, PyTorch takes a view for a leaf
            theirs.run(f"{name}.grad_fn")
            if "detach_" in line or "requires_grad_" in line:  # which keeps a stale view stale
                ours.run(f"{name}.grad_fn")
        error = theirs.run(line)
        if "INTERNAL ASSERT" in str(error):  # at a write to a view of what has been detached
            return
        own_error = ours.run(line)
        assert (own_error is None) == (error is None), (own_error, error)
        if error and "=" not in line[:5]:  # PyTorch may have left a write half done
            return
    names = [name for name, value in theirs.names.items() if isinstance(value, torch.Tensor)]
    for name in names:
        assert_same(ours.names[name].detach(), theirs.names[name].detach(), strides=False)
        assert ours.names[name].requires_grad == theirs.names[name].requires_grad
    outputs = [[machine.names[name] for name in names] for machine in (theirs, ours)]
    for create_graph in (True, False) if seed % 3 else (False,):
        try:
            expected = theirs.gradients(outputs[0], create_graph)
        except RuntimeError:  # something that it saved was overwritten
            return
        outputs = [expected, ours.gradients(outputs[1], create_graph)]
        for machine in theirs, ours:  # here, what was saved as a constant stays one
            del machine.inputs.leaves[2:]
        assert_same(*[[g.detach() for g in grads] for grads in outputs[::-1]], strides=False)


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_programs(batch, full):
    for seed in range(batch, 20_000 if full else 1500, BATCHES):
        lines = []
        try:
            with warnings.catch_warnings(action="ignore"):
                check_program(seed, lines)
        except Exception as error:
            error.add_note("\n".join([f"seed {seed}:", *lines]))
            raise
