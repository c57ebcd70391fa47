"""The one way to call upward: what C++, or a lower layer, needs from a higher one.

`late.name` imports its module when it is first asked for.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# By module: its names, each as "name" or as "binding=name".
BINDINGS = {
    "_base.checks": "has_outside_frames",
    "_base.devices": "devices=BY_CODE",
    "_base.dtypes": "dtypes=BY_CODE",
    "_base.generators": "default_state",
    "_base.layouts": "has_format strided",
    "_base.sizes": "Size",
    "_dispatch.declare": "in_form",
    "_dispatch.node_names": "node_names",
    "_dispatch.overrides": "disabled_override=disabled offer_to_overrides=dispatch",
    "_dispatch.recover": "recover",
    "_dispatch.signatures": "Description public_signature",
    "_dispatch.writes": "stand_in write_back write_out",
    "_ops.creation.sampling": "wide_range=WIDE_RANGE",
    "_ops.creation.sized": "zeros_like",
    "_ops.indexing.advanced": "index",
    "_ops.copies.memory": "clone",
    "_ops.views.slices": "select slice_dim",
    "_ops.views.shapes": "alias unsqueeze",
    "autograd._anomaly": "note_node note_write overwritten_error",
    "autograd._gradients": "accumulate as_operand conform",
    "autograd._hooks": "history_changed warn_of_missing_grad",
    "autograd._node": "AccumulateGrad Node",
    "autograd._saved": "Packed",
    "autograd._views": "rebuild_view write_through_view",
    "_tensor.indexing": "assign get_item set_item simplify_tensors",
    "_tensor.foreach": "foreach_function=function_named",
    "_tensor.native": "member_operator",
    "_tensor.typed": "new_tensor=construct",
    "_tensor.printing": "describe",
    "_tensor.dlpack": "cuda_array_interface export_dlpack=export place_of",
    "_utils": "copy_deeply current_reader reduce_tensor",
    "storage": "new_storage=from_arguments",
    "linalg": "matrix_norm",
    "sparse._construction": "rebuild_sparse=rebuild",
    "sparse._factories": "make_in_layout old_sparse_tensor=from_old_arguments",
    "sparse._copies": "describe_sparse=describe reduce_sparse=reduce",
    "sparse._gradients": "as_dense_function gradient_of_gather gradient_of_rows",
    "cuda": "current_stream on_gpu=device",
    "cuda._backend": "allocate_on_gpu=allocate prepare_launcher=prepare run_on selected_gpu",
    "cuda._backward": "StreamOrder",
    "cuda._cudnn": "cudnn_attention=attention cudnn_convolution=convolution",
    "cuda._devices": "check_usable current_gpu driver",
    "cuda._transfers": "is_pinned pinned",
    "cuda.streams": "record_stream",
    "ops._dispatching": "make_wrapper_subclass",
    "ops._overloads": "OpOverload OpOverloadPacket",
    "func": "vmap",
    "nn.modules.batchnorm": "BatchNorm=_BatchNorm",
    "nn.parameter": "Parameter",
    "compiler": "compile",
    "compiler._modules": "OptimizedModule",
    "ao._tensors": "from_codes",
    "jit": "trace",
    "jit._archives": "save_archive=save",
    "distributed": "all_reduce is_distributed=is_initialized",
    "serialization": "from_file",
    "utils.checkpoint": "checkpoint",
    "compat._stand_ins": "absent_name=stand_in inert_overloads spec_of_stand_in=spec_of",
    "compat._extensions": "supply_extension=supply",
    "_namespace.removed": "old_fft=fft",
}


def imported(module: str) -> Any:
    """A module of the package, named from its root.

    Its packages are imported first. Python would lock the module and then wait for its package,
    while another thread that is importing the package waits for the module.
    """
    path = "rushlight"
    for part in module.split("."):
        __import__(path := f"{path}.{part}")
    return sys.modules[path]


def __getattr__(name: str) -> Any:
    for module, entries in BINDINGS.items():
        for entry in entries.split():
            if entry.partition("=")[0] == name:
                value = getattr(imported(module), entry.rpartition("=")[2])
                return globals().setdefault(name, value)
    raise AttributeError(f"there is no late binding named {name!r}")
