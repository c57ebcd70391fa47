"""Quantized tensors and the fake quantizers, against PyTorch."""

import copy
import io
import pickle

import pytest
import torch

import rushlight
from tests.oracle import Inputs, agrees, evaluate, table

pytestmark = pytest.mark.filterwarnings("ignore")
TENSORS = """q = torch.quantize_per_tensor(floats(3, 4) * 9, 0.1, 3, torch.qint8)
scales, zeros = torch.tensor([0.1, 0.02, 0.3]), torch.tensor([0, 130, 255])
c = torch.quantize_per_channel(floats(2, 3), scales, zeros, 1, torch.quint8)
f = torch.quantize_per_channel(floats(3, 2), scales, zeros * 0.9, 0, torch.quint8)
wide = torch.quantize_per_tensor(floats(5) * 1e5, 0.5, -7, torch.qint32)
"""


@table("""
    [(x.int_repr(), x.dequantize(), x.dtype, x.qscheme(), x.is_quantized) for x in (q, c, f, wide)]
    q.q_scale(), q.q_zero_point(), q.shape, q.element_size(), q[1, 2].item()
    c.q_per_channel_scales(), c.q_per_channel_zero_points(), c.q_per_channel_axis()
    repr(q), repr(c), repr(f)
    [x.dequantize() for x in (q.t(), q[1:, ::2], q.reshape(-1), q.clone(), *q.chunk(2), c.clone())]
    torch.dequantize(floats(2)), floats(2).is_quantized
    torch._make_per_tensor_quantized_tensor(ints(9, 3).byte(), 0.5, 2).dequantize()
    torch.fake_quantize_per_tensor_affine(leaf(9, dtype=torch.float32), 0.1, 2, 0, 15)
    torch.fake_quantize_per_tensor_affine(floats(9), scales[0], zeros[0].int(), -8, 7)
    torch.fake_quantize_per_channel_affine(leaf(3, 5).float(), scales, zeros.int(), 0, 0, 255)
""")
def test_agrees(code):
    agrees(TENSORS + code, strides=False)


@table("""
    q + q
    q.sum()
    q.float()
    c.t()
    c.q_scale()
    floats(2).int_repr()
    torch.quantize_per_tensor(floats(2), 0.1, 300, torch.quint8)
    torch.quantize_per_tensor(floats(2).double(), 0.1, 0, torch.quint8)
    torch.quantize_per_channel(floats(2, 2), scales, zeros, 0, torch.quint8)
    torch.fake_quantize_per_tensor_affine(floats(2), 0.1, 0, 5, 4)
""")
def test_refuses(code):
    for library in (torch, rushlight):
        with pytest.raises(RuntimeError):
            evaluate(TENSORS + code, Inputs(library))


@pytest.mark.parametrize("name", ["q", "q[1:].t()", "c", "f", "wide"])
@pytest.mark.parametrize("pair", [(rushlight, torch), (torch, rushlight), (rushlight, rushlight)])
def test_files_travel_both_ways(pair, name):
    writer, reader = pair
    writer.save(x := evaluate(TENSORS + name, Inputs(writer)), file := io.BytesIO())
    loaded = reader.load(io.BytesIO(file.getvalue()))
    for same in (loaded, copy.deepcopy(loaded), pickle.loads(pickle.dumps(loaded))):
        assert repr(same) == repr(x)
