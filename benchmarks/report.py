"""From speed.py's --json: draws the chart, and sets large cases beside the hardware's limits.

python benchmarks/report.py RESULTS.json CHART.svg
"""

import json
import statistics
import sys

import matplotlib.pyplot as plt

MATRIX_BYTES = 4 * 3000**2
# By case: the bytes that it moves or the operations that it does, and the plain case that shows the
# most that the hardware gives for such work, in whichever library is fastest at it.
WORK = {
    "add 3000": (3 * MATRIX_BYTES, "clone 3000"),
    "exp 3000": (2 * MATRIX_BYTES, "clone 3000"),
    "clone 3000": (2 * MATRIX_BYTES, "clone 3000"),
    "transposed copy 3000": (2 * MATRIX_BYTES, "clone 3000"),
    "sum 3000": (MATRIX_BYTES, "sum 3000"),
    "argmax(1) 3000": (MATRIX_BYTES, "sum 3000"),
    "a @ b mm 256": (2 * 256**3, "a @ b mm 1500"),
    "a @ b mm 1500": (2 * 1500**3, "a @ b mm 1500"),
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
    draw(rows, chart)
    cases = {row["name"]: row for row in rows}
    for name, (amount, plain) in WORK.items():
        limit = WORK[plain][0] / min(cases[plain][role] for role in ("ours", "torch", "numpy"))
        rate, unit = amount / cases[name]["ours"], "GFLOP/s" if "@" in name else "GB/s"
        print(f"{name:22} {rate / 1e9:6.1f} of {limit / 1e9:6.1f} {unit:8} {rate / limit:4.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
