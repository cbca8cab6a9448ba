"""Runs seam and its peers on the same work, checks that the results equal the source, and prints medians."""

import argparse
import os
import re
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import peers
import scale
from stage import Figure, Stage

WORKLOADS = peers.WORKLOADS | scale.WORKLOADS


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:22}{workload.__doc__}" for name, workload in WORKLOADS.items())
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description=__doc__,
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("words", nargs="*", metavar="WORD", help="run the workloads whose names hold it (default: all)")
    parser.add_argument("--rows", type=int, default=1_000_000, help="N, the size of the work (default: %(default)s)")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each but scale-* (default: %(default)s)")
    arguments = parser.parse_args()
    for word in arguments.words:
        if not any(word in name for name in WORKLOADS):
            parser.error(f'no workload has "{word}" in its name')
    if arguments.rows < 1000 or arguments.repeat < 1:
        parser.error("--rows must be 1000 or more, and --repeat 1 or more")
    return arguments


def row(runs: list[Figure]) -> list[str]:
    first = runs[0]

    def spread(values: list[float]) -> str:
        digits = 0 if min(values) >= 100 else 2
        extremes = f" ({min(values):,.{digits}f} to {max(values):,.{digits}f})" * (len(values) > 1)
        return f"{statistics.median(values):,.{digits}f} {first.unit}{extremes}"

    cells = [first.work, spread([run.seam for run in runs]), "", "", "", "", ""]
    if first.peer:
        ratio = statistics.median(run.peer_value / run.seam for run in runs)
        cells[2:5] = first.peer, spread([run.peer_value for run in runs]), f"{ratio:.2f}x"
    if first.cost:
        cells[5] = f"{statistics.median(run.cost.cpu for run in runs):.2f} s"
        cells[6] = f"{max(run.cost.megabytes for run in runs):.0f} MB"
    return cells


def report(results: dict[tuple, list[Figure]]) -> None:
    rows = [["work", "seam", "beside", "its figure", "ratio", "seam's CPU", "seam's peak"], *map(row, results.values())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    for cells in rows:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)), "|")
    print("\nMedians, with the range in brackets. A ratio above 1 is in seam's favour.")


def main() -> int:
    arguments = parse_arguments()
    results: dict[tuple, list[Figure]] = defaultdict(list)
    failed = []
    with Stage(arguments.rows) as stage:
        for name, workload in WORKLOADS.items():
            if not any(word in name for word in arguments.words or [""]):
                continue
            try:
                for number in range(1 if name.startswith("scale") else arguments.repeat):
                    print(f"{name}, run {number + 1}", file=sys.stderr)
                    with stage.run(number):
                        figures = workload(stage)
                    for figure in figures:
                        results[figure.work, figure.peer].append(figure)
                        print("   ", *filter(None, row([figure])), sep="  ", file=sys.stderr)
            except AssertionError as error:
                print(f"{name} failed: {error}", file=sys.stderr)
                failed.append(name)
        processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1] or os.uname().machine
        print(f"\n{len(os.sched_getaffinity(0))} cores of {processor}; {', '.join(stage.versions())}\n")
    report(results)
    if failed:
        print(f"Failed: {', '.join(failed)}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
