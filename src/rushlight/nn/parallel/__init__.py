"""Running one model on several processes."""

from .data_parallel import DataParallel
from .distributed import DistributedDataParallel
