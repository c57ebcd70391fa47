"""Optimizers, and schedules for their learning rates."""

from .. import nn
from .._base.stored_names import publish
from . import lr_scheduler
from ._adaptive import Adadelta, Adafactor, Adagrad, RMSprop, Rprop
from .adam import Adam, Adamax, AdamW, NAdam, RAdam
from .lbfgs import LBFGS
from .optimizer import Optimizer
from .sgd import ASGD, SGD, Muon

publish(globals())
