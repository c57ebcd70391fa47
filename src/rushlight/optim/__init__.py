"""Optimizers, and schedules for their learning rates."""

from .._names import publish
from . import lr_scheduler
from ._adaptive import Adadelta, Adafactor, Adagrad, RMSprop, Rprop
from .adam import Adam, Adamax, AdamW, NAdam, RAdam
from .lbfgs import LBFGS
from .optimizer import Optimizer
from .sgd import ASGD, SGD, Muon

publish(globals())
