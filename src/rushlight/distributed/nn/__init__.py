"""Collectives that can be differentiated."""

from . import functional
from .functional import all_gather, all_reduce, broadcast
