"""Running one model on several processes."""

from .. import modules, utils
from .data_parallel import DataParallel
from .distributed import DistributedDataParallel
