"""Loop nests written in Python's syntax, as MLIR on square f32 buffers of side `n`.

Capital names are matrices and `x`, `y`, `z` vectors. Those that start with `T` or `t` are
temporaries. Any other name that is assigned to is a scalar variable, kept in a private cell.
"""

import ast
from itertools import count
from textwrap import dedent

from programs import function_text

_OPS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}


def nest(name, code, sizes=(0, 1, 5, 37, 70)):
    """A function with `// ARGS` lines, the last of which makes all its buffers overlap."""
    writer = _Writer()
    writer.block(ast.parse(dedent(code)).body)
    arguments = {a: rank for a, rank in writer.ranks.items() if rank and a[0] not in "Tt"}
    inputs = []
    for size, shared in [*((size, False) for size in sizes), (19, True)]:
        shapes = ["x".join([str(size)] * rank) for rank in arguments.values()]
        first = max(range(len(shapes)), key=lambda k: len(shapes[k]))
        tokens = [
            s + (f"@{first}" if shared and k > first else "[1:2]") for k, s in enumerate(shapes)
        ]
        inputs.append(" ".join(tokens))
    signature = ", ".join(f"%{a}: {_type(rank)}" for a, rank in arguments.items())
    source, rank = next(iter(arguments.items()))
    lines = ["%zero = arith.constant 0 : index"]
    lines.append(f"%n = memref.dim %{source}, %zero : {_type(rank)}")
    private = {a: rank for a, rank in writer.ranks.items() if a not in arguments}
    for a, rank in private.items():
        lines.append(
            f"%{a} = memref.alloc{'' if rank else 'a'}({', '.join(['%n'] * rank)}) : {_type(rank)}"
        )
    lines += writer.lines
    lines += [f"memref.dealloc %{a} : {_type(rank)}" for a, rank in private.items() if rank]
    return function_text(name, signature, *lines, inputs=inputs)


def loops(body, *ranges):
    """Code for `nest`: loops over i, j and so on, around statements parted by semicolons."""
    heads = "".join(f"{' ' * k}for {'ijkl'[k]} in range({r}):\n" for k, r in enumerate(ranges))
    return heads + "".join(f"{' ' * len(ranges)}{line}\n" for line in body.split("; "))


def _type(rank):
    return f"memref<{'?x' * rank}f32>"


class _Writer:
    def __init__(self):
        self.lines, self.ranks, self.numbers = [], {}, count()

    def define(self, text):
        name = f"%v{next(self.numbers)}"
        self.lines.append(f"{name} = {text}")
        return name

    def block(self, statements):
        for node in statements:
            if isinstance(node, ast.For):
                bounds = [self.value(bound, "index") for bound in node.iter.args]
                lower, upper = ["%zero", *bounds][-2:]
                one = self.define("arith.constant 1 : index")
                self.lines.append(f"scf.for %{node.target.id} = {lower} to {upper} step {one} {{")
                self.block(node.body)
                self.lines.append("}")
            elif isinstance(node, ast.Expr):
                self.lines.append(node.value.value)  # A string is a line of MLIR.
            else:
                is_update = isinstance(node, ast.AugAssign)
                target = node.target if is_update else node.targets[0]
                value = self.value(
                    ast.BinOp(target, node.op, node.value) if is_update else node.value
                )
                self.lines.append(f"memref.store {value}, {self.cell(target)}")

    def cell(self, node):
        if isinstance(node, ast.Name):
            name, indices = node.id, []
        else:
            name, indices = node.value.id, getattr(node.slice, "elts", [node.slice])
        self.ranks[name] = len(indices)
        return (
            f"%{name}[{', '.join(self.value(i, 'index') for i in indices)}] : {_type(len(indices))}"
        )

    def value(self, node, of="f32"):
        if isinstance(node, ast.Constant):
            return self.define(
                f"arith.constant {node.value if of == 'index' else float(node.value)} : {of}"
            )
        if isinstance(node, ast.BinOp):
            left, right = self.value(node.left, of), self.value(node.right, of)
            return self.define(f"arith.{_OPS[type(node.op)]}{of[0]} {left}, {right} : {of}")
        return f"%{node.id}" if of == "index" else self.define(f"memref.load {self.cell(node)}")
