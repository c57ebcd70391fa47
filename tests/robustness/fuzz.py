"""Coverage-guided fuzzing, with atheris: python tests/robustness/fuzz.py TARGET [-runs=N ...]

A target must return or raise, within the time and the memory below.
"""

import contextlib
import io
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["rushlight.serialization", "rushlight._ops.products.einsum"]
):
    import rushlight as torch
    import rushlight.serialization

LIMITS = ["-timeout=5", "-rss_limit_mb=1024", "-max_len=2048"]


def saved(**options):
    base = torch.arange(6.0)
    torch.save(
        {"a": base.view(2, 3).T, "b": [base.requires_grad_(), 1j]}, file := io.BytesIO(), **options
    )
    return file.getvalue()


with zipfile.ZipFile(io.BytesIO(saved())) as archive:
    RECORDS = {name: archive.read(name) for name in archive.namelist()}


def checkpoint(data):
    repr(torch.load(io.BytesIO(data)))


def its_pickle(data):
    """In an archive with good checksums, which would otherwise stop nearly every change."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, record in (RECORDS | {"archive/data.pkl": data}).items():
            archive.writestr(name, record)
    checkpoint(file.getvalue())


def einsum(data):
    equation = data.decode("utf-8", "replace")[:60]
    terms = equation.partition("->")[0].split(",")
    torch.einsum(equation, *(torch.ones([1 + len(t) % 2] * min(len(t), 3)) for t in terms[:6]))


SEEDS = {
    checkpoint: [saved(), saved(_use_new_zipfile_serialization=False)],
    its_pickle: [RECORDS["archive/data.pkl"]],
    einsum: [b"ij,jk->ik", b"...,...", b"iii->i", b"aB,cde,B"],
}


def main(name, *flags):
    target = {function.__name__: function for function in SEEDS}[name]

    def run(data):
        with contextlib.suppress(Exception):
            target(data)

    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS[target]):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, *LIMITS, *flags], run)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
