"""Shows races on one thread: a parallel loop must give the same bits when it runs backwards."""

import re

_PARALLEL = re.compile(r"^ *scf\.parallel \((.*)\) = \((.*)\) to \((.*)\) step \((.*)\) \{$", re.M)


def with_parallel_loops_reversed(text: str) -> str:
    """`text` is as hoistery prints it. Loops with reductions keep their order."""
    return _PARALLEL.sub(_reversed, text)


def _reversed(header: re.Match[str]) -> str:
    variables, *bounds = (group.split(", ") for group in header.groups())
    names = [f"%forwards_{variable[1:]}" for variable in variables]
    lines = [header[0].replace(header[1], ", ".join(names), 1)]
    for variable, name, lower, upper, step in zip(variables, names, *bounds, strict=True):
        lines += [
            f"{name}_left = arith.subi {upper}, {name} : index",
            f"{name}_steps = arith.ceildivui {name}_left, {step} : index",
            f"{name}_past = arith.muli {name}_steps, {step} : index",
            f"{name}_offset = arith.subi {name}_past, {step} : index",
            f"{variable} = arith.addi {lower}, {name}_offset : index",
        ]
    return "\n".join(lines)
