"""Transforms of functions: batching, and derivatives in both modes. They nest in any order."""

from .._base.stored_names import publish
from ._forward import jvp, linearize
from ._jacobians import hessian, jacfwd, jacrev
from ._levels import debug_unwrap
from ._modules import functional_call, replace_all_batch_norm_modules_, stack_module_state
from ._reverse import grad, grad_and_value, vjp
from ._vmap import vmap

__all__ = [
    "debug_unwrap",
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "linearize",
    "replace_all_batch_norm_modules_",
    "stack_module_state",
    "vjp",
    "vmap",
]

publish(globals())
