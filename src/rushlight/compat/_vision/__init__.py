"""The operators that torchvision has in C++, written in ours. It registers their derivatives."""

from ... import nn, serialization  # a package must load before its parts
