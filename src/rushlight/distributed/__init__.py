"""Collective communication between processes, on MPI. See docs/distributed.md."""

from .._base.lazy import on_first_use
from .._base.stored_names import publish
from ._collectives import (
    P2POp,
    all_gather,
    all_gather_into_tensor,
    all_reduce,
    all_to_all,
    all_to_all_single,
    barrier,
    batch_isend_irecv,
    broadcast,
    gather,
    irecv,
    isend,
    recv,
    reduce,
    reduce_scatter,
    reduce_scatter_tensor,
    scatter,
    send,
)
from ._groups import (
    Backend,
    GroupMember,
    ProcessGroup,
    _get_default_group,
    destroy_process_group,
    get_backend,
    get_global_rank,
    get_group_rank,
    get_process_group_ranks,
    get_rank,
    get_world_size,
    group,
    init_process_group,
    is_available,
    is_gloo_available,
    is_initialized,
    is_mpi_available,
    is_nccl_available,
    is_torchelastic_launched,
    new_group,
)
from ._objects import (
    all_gather_object,
    broadcast_object_list,
    gather_object,
    recv_object_list,
    scatter_object_list,
    send_object_list,
)
from ._presence import DistError
from ._work import ReduceOp, Work

all_gather_single, reduce_scatter_single = all_gather_into_tensor, reduce_scatter_tensor
__getattr__, __dir__ = on_first_use(__name__)

publish(globals())
