"""Datasets, and loading them in batches."""

from ..._base.lazy import on_first_use
from ..._base.stored_names import publish
from ._collate import default_collate, default_convert
from ._fetching import WorkerInfo, get_worker_info
from .dataloader import DataLoader
from .dataset import (
    ChainDataset,
    ConcatDataset,
    Dataset,
    IterableDataset,
    StackDataset,
    Subset,
    TensorDataset,
    random_split,
)
from .distributed import DistributedSampler
from .sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)

__getattr__, __dir__ = on_first_use(__name__)

publish(globals())
