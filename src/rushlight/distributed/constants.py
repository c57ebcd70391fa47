"""Defaults of process groups."""

from ._groups import DEFAULT_TIMEOUT

default_pg_timeout = DEFAULT_TIMEOUT
