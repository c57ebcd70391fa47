"""Optimizers, and schedules for their learning rates."""

from .. import nn
from .._base.lazy import on_first_use
from .._base.stored_names import publish
from . import lr_scheduler
from ._adaptive import Adadelta, Adafactor, Adagrad, RMSprop, Rprop
from .adam import Adam, Adamax, AdamW, NAdam, RAdam, SparseAdam
from .lbfgs import LBFGS
from .optimizer import Optimizer
from .sgd import ASGD, SGD, Muon

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import swa_utils
else:
    __getattr__, __dir__ = on_first_use(__name__)

publish(globals())
