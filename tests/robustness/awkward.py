"""Calls every public function with awkward arguments. Each must return or raise.

    python -m tests.robustness.awkward SEED CALLS_PER_FUNCTION [PART PARTS]

Arguments are source text, so a finding can be pasted into a test. A call that worked is kept, and
the next changes one or two of its arguments; that reaches the kernels far oftener than chance does.
"""

import contextlib
import faulthandler
import inspect
import mmap
import os
import random
import resource
import signal
import sys
import tempfile
import warnings
from operator import attrgetter

import numpy as np

import rushlight as torch

OWNERS = """Tensor linalg fft special signal.windows autograd UntypedStorage Generator testing
    nn.functional nn.init nn.utils.rnn"""
# These change what every later call does, for good.
LEFT_OUT = {"register_package", "add_safe_globals", "init", "super"}
MOST_BYTES = 256 << 20
SECONDS_BEFORE_INTERRUPT, SECONDS_BEFORE_HANG = 0.05, 30

ORDINARY_TENSORS = [
    "f(3,3)",
    "f(3,3)",
    "f(3,3)",
    "f(3)",
    "f(2,3,3)",
    "f(4,8)",
    "f(3,3,3,3)",
    "f(3,3).double()",
    "i(3)",
    "i(3,3)",
    "f(3,3)>0",
    "f(3,3).cfloat()",
    "torch.eye(3)",
    "f(3,3).requires_grad_()",
    "i(3).int()+1",
]
ORDINARY_OTHERS = [
    "0",
    "1",
    "1",
    "2",
    "3",
    "-1",
    "0.5",
    "True",
    "(3,3)",
    "(0,1)",
    "(3,)",
    "None",
    "[f(3,3),f(3,3)]",
    "(i(3),)",
]
WORDS = [
    "'sum'",
    "'amax'",
    "'prod'",
    "'mean'",
    "'floor'",
    "'fro'",
    "'nuc'",
    "'ij'",
    "'xy'",
    "'ij,jk'",
    "'...i->i'",
    "'ortho'",
    "'right'",
    "'U'",
    "'r'",
    "'complete'",
    "'nearest'",
    "'gelsd'",
    "'gels'",
    "'reflect'",
    "'cpu'",
    "'meta'",
    "''",
    "'\\0'",
    "'\\udc80'",
]
AWKWARD = WORDS + [
    "None",
    "...",
    "object()",
    "b'x'",
    "{}",
    "[]",
    "()",
    "[[]]",
    "[None]",
    "[[1],[1,2]]",
    "slice(None,None,-1)",
    "int",
    "len",
    "0",
    "-1",
    "-2",
    "5",
    "63",
    "64",
    "65",
    "-65",
    "1000",
    "2**31-1",
    "2**31",
    "-2**31",
    "2**32",
    "2**61",
    "2**62",
    "2**63-1",
    "-2**63",
    "2**63",
    "2**64",
    "10**400",
    "0.0",
    "-0.5",
    "1e-320",
    "1e18",
    "1e308",
    "nan",
    "inf",
    "-inf",
    "1j",
    "complex(nan,inf)",
    "True",
    "False",
    "(0,0)",
    "(0,3)",
    "(-1,-1)",
    "(1,0)",
    "(2**31,2**31)",
    "(2**62,4)",
    "(2**62,2**62,0)",
    "(2**63-1,)",
    "(-2**63,1)",
    "(1,)*65",
    "(3,-3)",
    "(2**63-1,2**63-1)",
    "(1,)*64",
    "np.int64(2)",
    "np.zeros((3,3))[::-1]",
    "np.ones(3,'>f4')",
    "torch.float16",
    "torch.bfloat16",
    "torch.bool",
    "torch.uint8",
    "torch.uint64",
    "torch.complex128",
    "torch.int8",
    "f()",
    "f(0)",
    "f(0,3)",
    "f(3,0)",
    "f(0,0)",
    "f(2,0,3)",
    "f(0,3,3)",
    "f(1)",
    "f(1,1)",
    "f(*[1]*64)",
    "f(40,40)",
    "f(70000)",
    "f(1).expand(3,3)",
    "f(1).expand(2**31,2**31)",
    "f(1).expand(2**62)",
    "f(0).view(0,2**62)",
    "f(3,3).T",
    "f(3,3)[::-1,::-1]",
    "f(5).unfold(0,3,1)",
    "f(6,6)[::2,1::2]",
    "f(3,3).cdouble().conj()",
    "f(3,3).half()",
    "f(3,3).bfloat16()",
    "f(3,3).cfloat().conj().imag",
    "f(3,3)*nan",
    "f(3,3)*inf",
    "f(3,3)*1e38",
    "f(3)*nan",
    "f(3)*inf",
    "torch.zeros(3,3)",
    "f(3,3).to('meta')",
    "i(3).to('meta')",
    "f(3,3).requires_grad_()*2",
    "same",
    "same",
    "same.T",
    "same[0]",
    "same[1:]",
    "i()",
    "i(0)",
    "i(0,3)",
    "i(3)-9",
    "i(3)+9",
    "i(3,3)+9",
    "i(3)+2**62",
    "i(3)|-2**63",
    "i(3)*0-2**63",
    "(i(3)+2**31-3).int()",
    "(i(3)-2**31).int()",
    "i(3).int()*0",
    "i(3,3).byte()",
    "i(3).to(torch.uint64)",
    "i(3)[::-1]",
    "f(1).expand(2**40)",
    "i(1).expand(2**40)",
    "i(3)>0",
    "(i(3)+7).byte().view(torch.bool)",
    "shrunk(f(3,3))",
    "shrunk(i(3))",
    "unaligned()",
    "read_only()",
    "f(3,3).untyped_storage()",
    "Meddler()",
    "Meddler()",
    "[Meddler(),1]",
    "meddle",
    "(Meddler(),Meddler())",
    "[f(3),f(0)]",
    "[f(3,3),None]",
    "[shrunk(f(3,3))]",
    "[i(3)+9]",
    "[same,same]",
]


class Meddler:
    """A number that empties the tensors of the call that asks for its value."""

    def __index__(self):
        meddle()
        return 1

    def __float__(self):
        return float(self.__index__())


made = []


def meddle(*arguments):
    for tensor in made:
        with contextlib.suppress(RuntimeError):
            tensor.untyped_storage().resize_(0) if random.random() < 0.5 else tensor.set_()
    return 1


def noted(tensor):
    made.append(tensor)
    return tensor


def shrunk(tensor):
    tensor.untyped_storage().resize_(1)
    return tensor


NAMES = {
    "f": lambda *shape: noted(torch.rand(shape)),
    "i": lambda *shape: noted(torch.randint(3, shape)),
    "unaligned": lambda: torch.frombuffer(bytearray(73), dtype=torch.double, offset=1).view(3, 3),
    "read_only": lambda: torch.frombuffer(bytes(36), dtype=torch.float).view(3, 3),
    **{"nan": float("nan"), "inf": float("inf"), "torch": torch, "np": np},
    **{"shrunk": shrunk, "Meddler": Meddler, "meddle": meddle},
}


def public_functions():
    for prefix in ["", *(f"{owner}." for owner in OWNERS.split())]:
        owner = attrgetter(prefix[:-1])(torch) if prefix else torch
        for name in sorted(set(dir(owner)) - LEFT_OUT - set(dir(type))):
            is_public = name[0] != "_" or (inspect.isclass(owner) and name.endswith("__"))
            if is_public and callable(getattr(owner, name, None)):
                yield prefix + name


def parameters_of(name):
    """The names of the required parameters, and of the optional ones."""
    try:
        parameters = inspect.signature(attrgetter(name)(torch)).parameters.values()
    except ValueError:
        return ["self"], ["*"]
    names = ["*" if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) else p.name for p in parameters]
    required = [p.default is p.empty and name != "*" for p, name in zip(parameters, names)]
    return [[name for name, flag in zip(names, required) if flag == wanted] for wanted in (1, 0)]


def ordinary(name, position, rng):
    if position == 0 and name.startswith(("UntypedStorage.", "Generator.")):
        return "torch.Generator()" if name[0] == "G" else "f(3,3).untyped_storage()"
    share_of_tensors = 0.85 if position == 0 else 0.5
    others = WORDS if rng.random() < 0.1 else ORDINARY_OTHERS
    return rng.choice(ORDINARY_TENSORS if rng.random() < share_of_tensors else others)


def calls_of(name, rng):
    """Yields calls, and is told of each whether it returned."""
    required, optional = parameters_of(name)
    worked = []
    while True:
        if worked and rng.random() < 0.9:
            arguments = dict(rng.choice(worked))
        else:
            arguments = {k: ordinary(name, k, rng) for k in range(len(required))}
        is_ordinary = not worked or rng.random() < 0.25
        keys = [*range(len(required)), *(len(required) if k == "*" else k for k in optional)]
        for key in rng.sample(keys, min(len(keys), rng.choice([bool(worked), 1, 2]))):
            arguments[key] = ordinary(name, key, rng) if is_ordinary else rng.choice(AWKWARD)
        words = [text for key, text in arguments.items() if isinstance(key, int)]
        words += [f"{key}={text}" for key, text in arguments.items() if isinstance(key, str)]
        if (yield f"torch.{name}({', '.join(words)})") and (is_ordinary or rng.random() < 0.3):
            worked.append(arguments)


def use(result):
    """A result with wrong strides does its harm only when it is read."""
    for tensor in result[:4] if isinstance(result, (tuple, list)) else [result]:
        if isinstance(tensor, torch.Tensor) and tensor.numel() < 10**6:
            with contextlib.suppress(Exception):
                tensor.clone().sum().abs().backward()


def returns(call):
    made.clear()
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, SECONDS_BEFORE_INTERRUPT)
            use(eval(call, {**NAMES, "same": NAMES["f"](3, 3)}))
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except SystemError:  # native code that broke Python's rules
        raise
    except (Exception, KeyboardInterrupt):
        return False
    finally:
        torch.set_default_tensor_type(torch.FloatTensor)
        torch.set_default_device(None)
        torch.set_grad_enabled(True)
        torch.set_num_threads(2)
    return True


def exercise(name, seed, count, note):
    random.seed(seed)
    torch.manual_seed(seed)
    calls, returned = calls_of(name, random.Random(f"{seed} {name}")), None
    for _ in range(count):
        call = calls.send(returned)
        note[:] = call.encode()[: len(note)].ljust(len(note))
        faulthandler.dump_traceback_later(SECONDS_BEFORE_HANG, exit=True)
        returned = returns(call)


def limit_memory():
    """Under AddressSanitizer, which maps terabytes, its own options set the limit."""
    if "ASAN_OPTIONS" not in os.environ:
        with open("/proc/self/statm") as file:
            most = int(file.read().split()[0]) * mmap.PAGESIZE + MOST_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (most, most))


def findings(names, seed, count):
    """Each function gets a process, so that one crash hides no other."""
    note = mmap.mmap(-1, 400)
    torch.linalg.qr(torch.eye(200))  # OpenBLAS ends a process that denies it its buffer
    for name in names:
        if (child := os.fork()) == 0:
            try:
                limit_memory()
                exercise(name, seed, count, note)
            except BaseException:
                sys.excepthook(*sys.exc_info())
                os._exit(1)
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            yield f"status {status}: {note[:].decode().strip()}"


def main(seed, count, part=0, parts=1):
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    names = list(public_functions())[part::parts]
    failed = False
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for finding in findings(names, seed, count):
            print(finding, flush=True)
            failed = True
    print(f"{len(names) * count} calls to {len(names)} functions")
    return failed


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
