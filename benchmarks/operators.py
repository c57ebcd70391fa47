"""Times every operator at about a million elements beside PyTorch, to find the slow ones.

python benchmarks/operators.py [GLOB ...]
"""

import fnmatch
import importlib
import multiprocessing
import statistics
import sys
import timeit
import warnings

SETUP = """
torch.manual_seed(0)
laid_out = (lambda t: t.mT) if transposed else (lambda t: t)
x, y, z = (laid_out(torch.rand(1000, 1000) * 0.9 + 0.05) for _ in range(3))
i, j = (laid_out(torch.randint(1, 1000, (1000, 1000))) for _ in range(2))
c = laid_out(torch.complex(x, y).contiguous())
mask, v, index = x > 0.5, x[0].clone(), i[0].clone()
order, long, triples = torch.randperm(1000), x.flatten().clone(), torch.rand(333_333, 3)
A = laid_out(torch.rand(100, 100, 100))  # a batch keeps the cubic work in bounds
A = laid_out(A @ A.mT / 100 + torch.eye(100))
LU, pivots = torch.linalg.lu_factor(A)
QR, tau = torch.geqrf(A)
"""
# The first arguments that PyTorch accepts are used, unless the operator is in the table below.
USUAL = ["x", "x, 1", "x, y", "i", "i, j", "c", "x, y, z", "x, 1, i", "x, 1, i, y", "x, 0, 1"]
USUAL += ["x, 1, index", "x, 1, order, y", "x, (1,)", "x, (1, 0)", "1000", "x, (1000, 1000)"]
ARGUMENTS = {
    "A": """linalg.*cholesky* linalg.cond linalg.*det linalg.eig* linalg.inv* linalg.lu linalg.lu_f*
        linalg.ldl_f* linalg.matrix_rank linalg.pinv linalg.qr linalg.svd* cholesky cholesky_inverse
        geqrf logdet lu matrix_exp pinverse qr svd *_lowrank""",
    "A, A": "linalg.solve linalg.solve_ex linalg.lstsq cholesky_solve triangular_solve bmm",
    "A, A, A": "baddbmm",
    "x, y": "__r* block_diag",
    "x, torch.float64": "to",
    "x, x": "equal",
    "A[0], A, A": "addbmm",
    "A, A, upper=True": "linalg.solve_triangular",
    "A, 3": "linalg.matrix_power",
    "LU, pivots": "lu_unpack",
    "LU, pivots, A": "linalg.lu_solve",
    "A, LU, pivots": "lu_solve",
    "*torch.linalg.ldl_factor(A), A": "linalg.ldl_solve",
    "QR, tau": "linalg.householder_product",
    "QR, tau, A": "ormqr",
    "x, ind=1": "linalg.tensorinv",
    "x, v": "linalg.tensorsolve mv",
    "[x, y]": "cat *stack linalg.multi_dot",
    "[v, v]": "meshgrid",
    "v": "diag_embed diagflat linalg.vander combinations",
    "v, v": "outer cartesian_prod",
    "long, long": "dot vdot",
    "triples, triples": "cross linalg.cross",
    "x[:, :32], y[:, :32]": "cdist",
    "x[:32, :32], y[:32, :32]": "kron",
    "x, v.sort()[0]": "bucketize",
    "v.sort()[0], x": "searchsorted",
    "mask, x, y": "where",
    "x, mask": "masked_select",
    "x, mask, 0": "masked_fill",
    "x, mask, y": "masked_scatter",
    "x, i": "take",
    "x, i, 1": "take_along_dim",
    "x, i, y": "put",
    "x, (order,), y": "index_put",
    "x, 1, index, 0": "index_fill",
    "x, 1, order, y, 'amax'": "index_reduce",
    "x, 1, i, y, 'amax'": "scatter_reduce",
    "x, 0.3": "*quantile clamp* full_like fill",
    "x, 2, 0, 1": "renorm",
    "x, 2": "repeat_interleave mvlgamma",
    "x, 10": "topk kthvalue multinomial",
    "x, (2, 1)": "repeat tile",
    "x, v, v": "addr",
    "v, x, v": "addmv",
    "x, v, 0, 1": "select_scatter",
    "x, v, 0": "diagonal_scatter",
    "2, x": "polygamma special.polygamma",
    "x + 1, y": "special.zeta",
    "x, 5": "special.*polynomial*",
    "'ij,kj->i', x, y": "einsum",
    "i.flatten()": "bincount",
    "triples, bins=10": "histogramdd",
    "i, (32, 32)": "unravel_index",
    "long, 400, return_complex=True": "stft",
    "torch.view_as_complex(long.view(250, 2000, 2)), 498": "istft",
    "10**6": "arange randperm rand randn zeros ones empty signal.*",
    "0, 1, 10**6": "linspace logspace",
    "0, 9, (1000, 1000)": "randint",
    "(1000, 1000), 1.0": "full",
    "1000, 1000": "tri?_indices",
}


def calls_for(name, torch):
    path = name if "." in name or callable(vars(torch).get(name)) else f"Tensor.{name}"
    if path == f"Tensor.{name}" and not hasattr(torch.Tensor, name):
        path += "_"  # a random fill
    for arguments, globs in ARGUMENTS.items():
        if any(fnmatch.fnmatchcase(name, glob) for glob in globs.split()):
            return [f"torch.{path}({arguments})"]
    return [f"torch.{path}({arguments})" for arguments in USUAL]


def seconds(code, names):
    timer = timeit.Timer(code, globals=names)
    once = timer.timeit(1)
    return min(timer.repeat(3 if once < 0.02 else 1, 1) + [once])


def measure(library, candidates):
    """By operator: the call, and its time on contiguous and on transposed operands."""
    warnings.simplefilter("ignore")
    torch = importlib.import_module(library)
    layouts = [{"torch": torch, "transposed": transposed} for transposed in (False, True)]
    for names in layouts:
        exec(SETUP, names)
    found = {}
    for done, (name, calls) in enumerate(candidates.items()):
        print(f"\r{library}: {done + 1}/{len(candidates)} {name:40}", end="", file=sys.stderr)
        for code in calls:
            try:
                found[name] = code, [seconds(code, names) for names in layouts]
                break
            except (RuntimeError, TypeError, ValueError, IndexError, AttributeError):
                continue
    print(file=sys.stderr)
    return found


def apart(library, candidates):
    """In a process of its own, so that the libraries' threads never compete."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure, (library, candidates))


def main(globs):
    import torch

    from tests.conformance.test_operators import OPERATORS

    names = {op.name for op in OPERATORS if any(fnmatch.fnmatch(op.name, g) for g in globs)}
    theirs = apart("torch", {name: calls_for(name, torch) for name in sorted(names)})
    ours = apart("rushlight", {name: [code] for name, (code, _) in theirs.items()})
    ratios = {name: [a / b for a, b in zip(theirs[name][1], ours[name][1])] for name in ours}
    print(f"{'':60} {'ours, ms':>9} {'vs torch':>9} {'transposed':>10}")
    for name in sorted(ratios, key=lambda name: min(ratios[name])):
        if min(ratios[name]) < 0.7 or len(names) < 30:
            code, (own, _) = ours[name]
            print(
                f"{code[6:66]:60} {own * 1e3:9.3f} {ratios[name][0]:9.2f} {ratios[name][1]:10.2f}"
            )
    means = [statistics.geometric_mean(column) for column in zip(*ratios.values())]
    print(f"{len(ratios)} operators: {means[0]:.2f}x PyTorch, and {means[1]:.2f}x transposed")
    print("Not timed:", *sorted(names - set(ours)))


if __name__ == "__main__":
    sys.path.append(f"{sys.path[0]}/..")
    main(sys.argv[1:] or ["*"])
