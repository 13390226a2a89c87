#!/usr/bin/env python3
"""Time several arrangements of the nests in FILE, beside the cost model's estimates.

The first is the one that `reorder` chooses. The others come from searches with noisy estimates.
The model is good if the first is nearly the fastest, and the two columns rise together.
"""

import random
from pathlib import Path
from unittest import mock

import click
from measuring import Case, compiled

import hoistery
from hoistery.analysis.nests import Statement
from hoistery.passes import reorder
from hoistery.passes.reorder_search import Search
from hoistery.policy.nest_cost import NestCost


def outline(nodes) -> str:
    """Each loop by its step, and its kind of strips."""
    parts = []
    for node in nodes:
        if isinstance(node, Statement) or node.mode != "serial":
            parts.append("S")
        else:
            kind = f"{node.step} {node.strips.mode}" if node.strips else "for"
            parts.append(f"{kind}({outline(node.body)})")
    return " ".join(parts)


def arranged(text: str, seed: int) -> tuple[str, str, float]:
    """The optimised text, the outline of its nests, and their estimated cycles."""
    exact, write, written = Search.estimate, reorder.replace_nest, []

    def noisy(search, nodes, context):
        noise = random.Random(f"{seed}{outline(nodes)}").uniform(0.3, 1) if seed else 1
        return exact(search, nodes, context) * noise

    def note(nest, nodes, context):
        written.append((outline(nodes), NestCost(context.facts, nest.nodes).cycles(nodes)))
        write(nest, nodes, context)

    with (
        mock.patch.object(Search, "estimate", noisy),
        mock.patch.object(reorder, "replace_nest", note),
    ):
        result = hoistery.optimize(text).text
    return result, "; ".join(shape for shape, _ in written), sum(cycles for _, cycles in written)


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--samples", default=10, show_default=True)
def main(file: Path, samples: int) -> None:
    found = {}
    for seed in range(samples):
        text, shape, cycles = arranged(file.read_text(), seed)
        found.setdefault(compiled(text, ()).library, (shape, cycles))
    seconds = Case(file).seconds(list(found), runs=3, budget=0.1)
    first = next(iter(found))
    click.echo("  time  estimate")
    for library, (shape, cycles) in found.items():
        ratios = seconds[library] / seconds[first], cycles / (found[first][1] or 1)
        click.echo(f"{ratios[0]:6.2f}  {ratios[1]:8.2f}  {shape}")


if __name__ == "__main__":
    main()
