"""Operators of your own, which `torch.ops`, autograd, modes and the meta device treat as ours."""

from .. import ops as _ops  # a package must load before its parts
from .._base.stored_names import publish
from ._checking import opcheck
from ._inference import infer_schema
from ._registration import (
    CustomOpDef,
    Library,
    _scoped_library,
    custom_op,
    define,
    get_ctx,
    impl,
    register_autocast,
    register_autograd,
    register_fake,
    register_kernel,
    register_vmap,
)

impl_abstract = register_fake

publish(globals())
