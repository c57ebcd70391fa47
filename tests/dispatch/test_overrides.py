"""__torch_function__ is offered what PyTorch offers it."""

import copy
import pickle

import pytest
import torch

import rushlight
from tests.oracle import agrees, compared, table

MEMBERS = """x.add(1); x.to(torch.float64); x.to("cpu"); x.float(); x.cpu(); x.T; x.mT; x.real
    x.shape; x.size(0); x.dim(); x.dtype; x.device; x.is_cuda; x.numel(); x.stride(); x.data
    x.detach(); x[0]; x[0, 0].item(); x.tolist(); x.numpy(); x.requires_grad_(); x.requires_grad
    x.grad; x.grad_fn; x.is_leaf; x.is_floating_point(); x.element_size(); len(x); repr(x); x.type()
    x.data_ptr(); x.contiguous(); x.split(1); x.view(-1); x.squeeze(0); x.max(0); x.sum(); x.new(1)
    x.__setitem__(0, 1); setattr(x, "grad", None); setattr(x, "requires_grad", False); 1 in x
    x + 1; 1 + x; x - 1; 1 - x; x * 2; 2 * x; x / 2; 2 / x; x // 2; x % 2; 2 ** x; x @ x; -x
    x == x; x != x; x < 1; abs(x); x.__iadd__(1); x.__imul__(2); x.where(x > 0, 1)
    torch.add(x, 1); torch.cat([x, x]); torch.einsum("ij->i", x); torch.split(x, 1); torch.real(x)
    torch.nn.functional.relu(x); torch.nn.functional.linear(x, x)
    torch.ones(2)[x[0].long() * 0]; torch.zeros_like(x); torch.add(torch.ones(2), 1, out=x[0])"""
CALLS = [call.strip() for call in MEMBERS.replace("\n", ";").split(";")]


def offered(torch, call, is_mode):
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            seen.append(func)
            return super().__torch_function__(func, types, args, kwargs)

    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.append(func)
            return func(*args, **(kwargs or {}))

    x = torch.ones(2, 2)
    if is_mode:
        with Watching():
            result = eval(call)
    else:
        x = x.as_subclass(Watched)
        result = eval(call)
    members = [getattr(torch.Tensor, func.__name__, None) is func for func in seen]
    return [func.__name__ for func in seen], members, type(result).__name__


@pytest.mark.parametrize("is_mode", [False, True], ids=["subclass", "mode"])
@pytest.mark.parametrize("call", CALLS)
def test_the_function_offered(call, is_mode):
    assert offered(rushlight, call, is_mode) == offered(torch, call, is_mode)


@compared
def test_modes_nest_and_come_before_subclasses(torch):
    order = []

    class Tagged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            order.append("subclass")
            return super().__torch_function__(func, types, args, kwargs)

    class Named(torch.overrides.TorchFunctionMode):
        def __init__(self, name):
            self.name = name

        def __torch_function__(self, func, types, args=(), kwargs=None):
            order.append((self.name, [kind.__name__ for kind in types]))
            return func(*args, **(kwargs or {}))

    x = torch.ones(1).as_subclass(Tagged)
    with Named("outer"), Named("inner") as inner:
        torch.neg(x)
        order.append(torch.overrides._get_current_function_mode() is inner)
        with torch._C.DisableTorchFunction():
            order.append(type(torch.neg(x)).__name__)
    with torch._C.DisableTorchFunctionSubclass():
        order.append(type(x + 1).__name__)
    return order


@compared
def test_a_function_of_ones_own_can_be_taken_over(torch):
    class Duck:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func.__name__, kwargs

    @torch.overrides.wrap_torch_function(lambda x, **options: (x,))
    def twice(x, **options):
        return 2 * x

    x = torch.ones(1)
    taken = twice(Duck(), k=1), torch.add(x, Duck()), torch.stack([x, Duck()], dim=0), x * Duck()
    return taken, twice(x), torch.overrides.has_torch_function((x, Duck()))


@compared
def test_a_symbol_leaves_a_strange_operand_to_the_other_side(torch):
    class Strange:
        def __radd__(self, other):
            return "strange"

    with torch.overrides.BaseTorchFunctionMode():
        return torch.ones(1) + Strange(), torch.ones(1) == "text"


class Picture(rushlight.Tensor):
    pass


def test_a_subclass_through_training_copying_and_pickling():
    x = rushlight.ones(2).as_subclass(Picture).requires_grad_()
    (x * x).sum().backward()
    assert type(x.grad) is rushlight.Tensor and x.grad.tolist() == [2, 2]
    for other in x.data, x.detach(), copy.deepcopy(x), pickle.loads(pickle.dumps(x)), *x:
        assert type(other) is Picture


def test_an_exception_in_a_mode_unwinds_the_stack():
    class Failing(rushlight.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            raise KeyError(func.__name__)

    with pytest.raises(KeyError, match="ones"), Failing():
        rushlight.ones(1)
    assert not rushlight.overrides._get_current_function_mode_stack()


@table("""
    [torch.overrides.resolve_name(f) for f in (torch.add, torch.Tensor.add, torch.linalg.inv)]
    [torch.overrides.resolve_name(f) for f in (torch.Tensor.T.__get__, torch.Tensor.shape.__get__)]
    [torch.overrides.is_tensor_method_or_property(f) for f in (torch.add, torch.Tensor.size)]
""")
def test_agrees(code):
    agrees(code)
