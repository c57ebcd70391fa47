"""The operators, a module per family. Importing a family declares its operators."""

from . import (  # noqa: F401
    arithmetic,
    comparison,
    creation,
    exponential,
    indexing,
    joining,
    memory,
    products,
    reduction,
    sampling,
    selection,
    strided,
    views,
)
