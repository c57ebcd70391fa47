"""The exception classes that more than one part of the package raises."""


class OutOfMemoryError(RuntimeError):
    """A GPU has too little memory left."""

    __module__ = "rushlight"
