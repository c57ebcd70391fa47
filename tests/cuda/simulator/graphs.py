"""The part of nvidia-cudnn-frontend that is used. PyTorch's CPU operators do the work."""

import ctypes
import enum
import threading
from types import SimpleNamespace

import numpy as np
import torch
import torch.nn.functional as F

data_type = SimpleNamespace(HALF=torch.half, BFLOAT16=torch.bfloat16, FLOAT=torch.float)
heur_mode = enum.Enum("heur_mode", "A B FALLBACK")
numerical_note = enum.Enum("numerical_note", "TENSOR_CORE DOWN_CONVERT_INPUTS NONDETERMINISTIC")
queue = counts = None  # the simulator's
refuses = False


class cudnnGraphNotSupportedError(Exception):
    pass


def backend_version():
    return 90000


def create_handle():
    return SimpleNamespace(thread=threading.get_ident(), stream=None)


def set_stream(handle, stream):
    handle.stream = stream


class Operand:
    def __init__(self, dim=None, stride=None, data_type=None):
        self.dim, self.stride, self.dtype = dim, stride, data_type

    def set_output(self, is_output):
        return self

    def set_dim(self, dim):
        self.dim = dim
        return self

    def set_stride(self, stride):
        self.stride = stride
        return self

    def set_data_type(self, dtype):
        self.dtype = dtype
        return self

    def at(self, address):
        assert address % 16 == 0 and min(self.stride) > 0
        span = 1 + int(np.dot(np.array(self.dim) - 1, self.stride))
        memory = (ctypes.c_char * (span * self.dtype.itemsize)).from_address(address)
        return torch.frombuffer(memory, dtype=self.dtype).as_strided(self.dim, self.stride)


def convolved(image, weight, stride, pre_padding, post_padding, dilation):
    margins = [amount for pair in zip(pre_padding[::-1], post_padding[::-1]) for amount in pair]
    convolve = {4: F.conv2d, 5: F.conv3d}[image.ndim]
    groups = image.size(1) // weight.size(1)
    return convolve(F.pad(image, margins), weight, None, stride, 0, dilation, groups)


def gradients(function, inputs, grad):
    inputs = [x.requires_grad_() for x in inputs]
    with torch.enable_grad():
        return torch.autograd.grad(function(*inputs), inputs, grad)


def attended(q, k, v, attn_scale, use_causal_mask):
    scores = q @ k.mT * attn_scale
    if use_causal_mask:
        scores = scores.masked_fill(torch.ones_like(scores).triu(1).bool(), -torch.inf)
    return scores.softmax(-1) @ v, scores.logsumexp(-1, True)


class pygraph:
    def __init__(self, *, io_data_type, intermediate_data_type, compute_data_type, handle):
        self.inputs, self.stages = [], []

    def tensor(self, dim, stride, data_type):
        self.inputs.append(Operand(dim, stride, data_type))
        return self.inputs[-1]

    def _node(self, name, results, work):
        self.name, self.results, self.work = name, [Operand() for _ in range(results)], work
        return self.results

    def _unknown(self):
        return torch.zeros(self.results[0].dim)

    def conv_fprop(self, image, weight, **settings):
        return self._node("conv_fprop", 1, lambda *x: [convolved(*x, **settings)])[0]

    def conv_dgrad(self, loss, filter, **settings):
        def work(loss, weight):
            return gradients(lambda x: convolved(x, weight, **settings), [self._unknown()], loss)

        return self._node("conv_dgrad", 1, work)[0]

    def conv_wgrad(self, image, loss, **settings):
        def work(image, loss):
            return gradients(lambda x: convolved(image, x, **settings), [self._unknown()], loss)

        return self._node("conv_wgrad", 1, work)[0]

    def sdpa(self, q, k, v, *, generate_stats, **settings):
        found = self._node("sdpa", 1 + generate_stats, lambda *x: attended(*x, **settings))
        return [*found, None][:2]

    def sdpa_backward(self, q, k, v, o, dO, stats, *, use_deterministic_algorithm, **settings):
        def work(q, k, v, o, grad, stats):
            torch.testing.assert_close(
                (o, stats), attended(q, k, v, **settings), rtol=0.02, atol=0.02
            )
            return gradients(lambda *x: attended(*x, **settings)[0], [q, k, v], grad)

        return self._node("sdpa_backward", 3, work)

    def validate(self):
        assert all(x.dim and x.stride and x.dtype for x in self.results)

    def build_operation_graph(self):
        self.stages.append("graph")

    def create_execution_plans(self, modes):
        self.stages.append("plans")

    def deselect_numeric_notes(self, notes):
        counts.update(note.name for note in notes)

    def check_support(self):
        if refuses:
            raise cudnnGraphNotSupportedError

    def build_plans(self):
        self.stages.append("built")

    def get_workspace_size(self):
        return 64

    def execute(self, addresses, workspace, handle):
        assert self.stages == ["graph", "plans", "built"] and handle.thread == threading.get_ident()
        assert handle.stream is not None
        handle.stream = None
        counts[self.name] += 1

        def run():
            found = self.work(*[x.at(addresses[x]).float().clone() for x in self.inputs])
            for result, value in zip(self.results, found):
                assert list(value.shape) == result.dim
                result.at(addresses[result]).copy_(value)

        queue(run, [*addresses.values(), workspace])
