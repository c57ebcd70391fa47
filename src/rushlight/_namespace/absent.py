"""What to say about a name that PyTorch has and rushlight does not."""

from __future__ import annotations

from fnmatch import fnmatchcase

# Space-separated globs, by the reason that the manual gives.
OUT_OF_SCOPE = {
    "sparse tensors": "*sparse* *spmm smm sspaddmm *coalesce* *col_indices* *row_indices* "
    "indices indices_copy values values_copy dense_dim lobpcg segment_reduce",
    "quantization": "*quantiz* q_* qscheme qint* quint* int_repr ao",
    "nested and masked tensors": "nested masked to_padded_tensor",
    "compilation and tracing": "compile compiler jit fx export onnx sym_* Sym* cond while_loop "
    "fork wait parse_* import_ir*",
    "forward mode and vmap": "vmap func forward_ad",
    "other accelerators and back ends": "xpu mps ipu mtia *mkldnn*",
}


def reason_for(name: str) -> str | None:
    for reason, globs in OUT_OF_SCOPE.items():
        if any(fnmatchcase(name, glob) for glob in globs.split()):
            return reason
    return None


def absence(owner: str, name: str) -> AttributeError:
    message = f"{owner} has no attribute {name!r}"
    if not name.startswith("_") and (reason := reason_for(name)):
        message += f": out of scope in rushlight ({reason}); see docs/coverage.md in the manual"
    return AttributeError(message, name=name)
