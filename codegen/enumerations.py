"""Writes the header of the enumerations that Python declares."""

from itertools import takewhile

from . import flags

# Bits are combined and tested, so in C++ they are plain constants.
BITS = {"Trait": "uint32_t", "Form": "uint8_t", "Manner": "uint8_t"}


def enumeration(name: str, members: dict[str, object]) -> str:
    head = f"enum {name} : {BITS[name]}" if name in BITS else f"enum class {name} : uint8_t"
    lines = [
        f"  {'k' * (name in BITS)}{key.title().replace('_', '')} = {value},\n"
        for key, value in members.items()
        if key.isupper()
    ]
    return f"{head} {{\n{''.join(lines)}}};\n"


def generate() -> dict[str, str]:
    declared = vars(flags).items()
    tables = {"Trait": dict(takewhile(lambda item: item[0] != "TRAITS", declared))}
    tables |= {name: dict(vars(value)) for name, value in declared if isinstance(value, type)}
    body = "\n".join(enumeration(*table) for table in tables.items())
    head = "// Generated from rushlight/_formulas/flags.py. Do not edit.\n#pragma once\n\n"
    return {"enumerations.h": f"{head}#include <cstdint>\n\nnamespace rl {{\n\n{body}\n}}\n"}
