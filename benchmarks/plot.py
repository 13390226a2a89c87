#!/usr/bin/env python3
"""Draw each program's speed-up from the JSON files that speed.py wrote. Needs matplotlib."""

import json
from collections import defaultdict
from pathlib import Path

import click
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter


@click.command(help=__doc__)
@click.argument("results", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path))
def main(results: tuple[Path, ...], output: Path) -> None:
    sets = defaultdict(dict)
    for file in results:
        for name, row in json.loads(file.read_text())["programs"].items():
            group, _, program = name.partition("/")
            sets[group][program] = row["over_best_peer"], row["over_input"]
    figure = Figure(figsize=(5.2 * 3, 6.2 * -(-len(sets) // 3)), layout="constrained")
    for number, (group, programs) in enumerate(sets.items(), start=1):
        axes = figure.add_subplot(-(-len(sets) // 3), 3, number, title=group, xscale="log")
        names = sorted(programs, key=programs.get)
        over_peer, over_input = zip(*map(programs.get, names), strict=True)
        bars = axes.barh(
            names, [ratio - 1 for ratio in over_peer], left=1, label="over the best peer"
        )
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in over_peer], fontsize=8, padding=4)
        axes.plot(over_input, names, "|", color="darkorange", label="over the input")
        axes.set_xticks([0.5, 1, 2, 4, 8, 16, 32], ["0.5x", "1x", "2x", "4x", "8x", "16x", "32x"])
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set(xlim=(0.4, 64), ylim=(-1, len(names)))
        axes.legend(loc="lower right")
    figure.savefig(output, dpi=80)


if __name__ == "__main__":
    main()
