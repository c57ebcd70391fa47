"""From speed.py's --json: draws the chart, and sets large cases beside the hardware's limits.

python benchmarks/report.py RESULTS.json CHART.svg
"""

import json
import os
import statistics
import sys
import timeit
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np

CORES = len(os.sched_getaffinity(0))
MATRIX_BYTES = 4 * 3000**2
# By case: the limit that binds it, and the bytes that it moves or the operations that it does.
WORK = {
    "add 3000": ("copy", 3 * MATRIX_BYTES),
    "exp 3000": ("copy", 2 * MATRIX_BYTES),
    "clone 3000": ("copy", 2 * MATRIX_BYTES),
    "transposed copy 3000": ("copy", 2 * MATRIX_BYTES),
    "sum 3000": ("read", MATRIX_BYTES),
    "argmax(1) 3000": ("read", MATRIX_BYTES),
    "a @ b mm 1500": ("multiply", 2 * 1500**3),
}


def best(step):
    return min(timeit.repeat(step, number=1, repeat=20))


def limits():
    """Per second, on every core: the C library's copy, and OpenBLAS's dot and matrix product."""
    source, target = np.ones((2, CORES, MATRIX_BYTES // 4 // CORES), np.float32)
    with ThreadPoolExecutor(CORES) as pool:
        copy = best(lambda: list(pool.map(np.copyto, target, source)))
        read = best(lambda: list(pool.map(np.dot, source, source)))
    square = np.ones((2000, 2000), np.float32)
    product = best(lambda: square @ square)
    return {
        "copy": 2 * MATRIX_BYTES / copy,
        "read": MATRIX_BYTES / read,
        "multiply": 2 * 2000**3 / product,
    }


def draw(rows, path):
    groups = {row["group"]: [] for row in rows}
    for row in rows:
        groups[row["group"]].append(row["torch"] / row["ours"])
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    means = [statistics.geometric_mean(ratios) for ratios in groups.values()]
    axes.barh(list(groups), [mean - 1 for mean in means], left=1, color="#e8b54d")
    for position, ratios in enumerate(groups.values()):
        axes.plot(ratios, [position] * len(ratios), "k|")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="times PyTorch's speed: each case, and the geometric mean")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50], map(str, ticks))
    axes.minorticks_off()
    axes.invert_yaxis()
    figure.savefig(path, metadata={"Date": None})


def main(results, chart):
    with open(results) as file:
        rows = json.load(file)
    most = limits()
    draw(rows, chart)
    for row in rows:
        if row["name"] in WORK:
            kind, amount = WORK[row["name"]]
            rate, unit = amount / row["ours"], "GFLOP/s" if kind == "multiply" else "GB/s"
            print(f"{row['name']:22} {rate / 1e9:6.1f} of {most[kind] / 1e9:6.1f} {unit}")


if __name__ == "__main__":
    main(*sys.argv[1:])
