"""Writes the C++ that instantiates each formula's loops: two files per operator family."""

from collections import defaultdict
from typing import Any

from . import PACKAGE, flags, load_standalone

formulas = load_standalone("translator")

INTEGERS = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = {
    flags.BOOL: ["bool"],
    flags.INTEGER: INTEGERS,
    flags.FLOAT: ["float", "double"],
    flags.COMPLEX: ["Complex<float>", "Complex<double>"],
}
# A type that an instruction set lacks uses the loop of the next lower one.
LEVELS = {
    "defined(__AVX512F__)": {"float", "double", "int64_t"},
    "defined(__AVX2__)": {"float", "double", "bool", *INTEGERS, *TYPES[flags.COMPLEX]},
}
# The formulas that branch are series and special functions, whose tables are for double precision.
SKIPPED_WHEN_BRANCHING = {"float", "Complex<float>"}

HEADER = """// Generated from {family}.py in src/rushlight/_ops. Do not edit.
#include "cpu/loops.h"

namespace rl::RL_ISA {{
namespace {{
"""
FOOTER = "}  // namespace\n}  // namespace rl::RL_ISA\n"


def is_vectorised(formula: Any) -> bool:
    return not formula.branches or formula.dtypes == flags.FLOAT


def registration(formula: Any, allowed: set[str] | None) -> str:
    """The line that registers a formula's loops for the `allowed` types, or for all."""
    types = [name for bit, names in TYPES.items() if formula.dtypes & bit for name in names]
    if formula.branches and not formula.combine:
        types = [name for name in types if name not in SKIPPED_WHEN_BRANCHING]
    types = [name for name in types if allowed is None or name in allowed]
    if allowed and (formula.combine or not formula.is_polynomial):  # as no others have lanes
        types = [name for name in types if name not in TYPES[flags.COMPLEX]]
    # The 16-bit floats get loops of their own only where casting them a block at a time would
    # be much of the work. The baseline has no instructions for that.
    if (
        allowed
        and "float" in types
        and formula.outputs == 1
        and not (formula.costly or formula.combine)
    ):
        types += ["Half", "BFloat16"]
    if not types:
        return ""
    table = "kReductionLoops" if formula.combine else "kPointwiseLoops"
    name = f"reduce:{formula.name}" if formula.combine else formula.name
    vectorised, listed = str(is_vectorised(formula)).lower(), ", ".join(types)
    return (
        f'const Registration {formula.identifier}_entry("{name}", Isa::RL_ISA, '
        f"&{table}<{formula.identifier}_kernel, {vectorised}, {listed}>, kDTypeSet<{listed}>);\n"
    )


def source_file(family: str, kernels: list[Any], per_instruction_set: bool) -> str:
    parts = [HEADER.format(family=family), formulas.definitions(kernels)]
    levels = LEVELS if per_instruction_set else {}
    for index, (condition, allowed) in enumerate(levels.items()):
        parts.append(f"#{'elif' if index else 'if'} {condition}\n")
        parts += (registration(kernel, allowed) for kernel in kernels)
    parts.append("#else\n" if levels else "")
    parts += (registration(kernel, None) for kernel in kernels)
    parts.append("#endif\n" if levels else "")
    return "".join([*parts, FOOTER])


def generate() -> dict[str, str]:
    library = formulas.Library(PACKAGE / "_ops", vars(flags))
    groups = defaultdict(list)
    for kernel in library.kernels():
        groups[kernel.family, is_vectorised(kernel)].append(kernel)
    files = {
        f"{'simd/' * vectorised}{family}.cpp": source_file(family, kernels, vectorised)
        for (family, vectorised), kernels in groups.items()
    }
    files["hash.cpp"] = (
        f'namespace rl {{\nextern const char* const kFormulaHash = "{library.digest()}";\n}}\n'
    )
    return files
