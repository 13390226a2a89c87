"""Draws linalg programs at random: a kind of op, an element type, and sizes, static or not.

A seed that has not been used in tuning shows what to expect on programs that nobody has seen.
"""

import random
import re
from math import prod
from pathlib import Path

# The subscripts of each input and of the output. `r` and `s` are the short sides of a window.
KINDS = {
    "matmul": "i,k k,j > i,j",
    "matmul-bt": "i,k j,k > i,j",
    "matmul-at": "k,i k,j > i,j",
    "batch-matmul": "b,i,k b,k,j > b,i,j",
    "scores": "b,i,h,k b,j,h,k > b,h,i,j",
    "matvec": "i,k k > i",
    "vecmat": "k k,j > j",
    "row-dots": "i,k i,k > i",
    "mttkrp": "i,k,l k,j l,j > i,j",
    "mode-product": "i,k,l j,k > i,j,l",
    "row-sum": "i,k > i",
    "row-max": "i,k > i",
    "column-sum": "k,j > j",
    "middle-max": "i,k,j > i,j",
    "channel-sum": "b,c,k > c",
    "transpose": "i,j > j,i",
    "rotate": "i,j,k > k,i,j",
    "swap-heads": "b,i,h,j > b,h,i,j",
    "outer": "i j > i,j",
    "scale-rows": "i,j i > i,j",
    "scale-channels": "i,j,c c > i,j,c",
    "fir": "i+k k > i",
    "filter": "i+r,j+s r,s > i,j",
    "conv-1d": "i+r,c r,c,f > i,f",
    "conv-hwc": "i+r,j+s,c r,s,c,f > i,j,f",
    "conv-chw": "c,i+r,j+s f,c,r,s > f,i,j",
    "conv-chw-strided": "c,i*2+r,j*2+s f,c,r,s > f,i,j",
    "depthwise-hwc": "i+r,j+s,c r,s,c > i,j,c",
    "depthwise-chw": "c,i+r,j+s c,r,s > c,i,j",
    "pool-hwc-max": "i*2+r,j*2+s,c r,s > i,j,c",
    "pool-chw-max": "c,i*2+r,j*2+s r,s > c,i,j",
}
TYPES = [("f32", "f32")] * 3 + [("f64", "f64")] * 2 + [("i32", "i32"), ("i8", "i32")]
SIZES = (2, 3, 4, 7, 10, 16, 24, 31, 49, 64, 100, 128, 250, 512, 1000, 2048, 5000)
WINDOWS = (2, 3, 3, 5, 7)
_WORK = range(2_000, 20_000_000)
_MAX_CELLS = 4_000_000


def write_programs(seed: int, folder: Path) -> list[Path]:
    """One of each kind."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for kind in KINDS:
        paths.append(folder / f"{kind}.mlir")
        paths[-1].write_text(program(kind, random.Random(f"{seed} {kind}")))
    return paths


def program(kind: str, draw: random.Random) -> str:
    operands = [each.split(",") for each in KINDS[kind].split() if each != ">"]
    loops = list(dict.fromkeys([*operands[-1], *re.findall("[a-z]", KINDS[kind])]))
    shapes = _shapes(operands, loops, draw)
    (source, result), is_static = draw.choice(TYPES), draw.random() < 0.5
    elements = [source] * (len(operands) - 1) + [result]
    types = [
        f"memref<{''.join(f'{n}x' if is_static else '?x' for n in shape)}{element}>"
        for shape, element in zip(shapes, elements, strict=True)
    ]
    names = [f"%m{k}" for k in range(len(operands))]
    maps = (f"affine_map<({', '.join(loops)}) -> ({', '.join(each)})>" for each in operands)
    roles = ('"parallel"' if loop in operands[-1] else '"reduction"' for loop in loops)
    body = _body(kind, elements, reduces=len(loops) > len(operands[-1]))
    return f"""// BENCH: {" ".join("x".join(map(str, shape)) for shape in shapes)}
func.func @kernel({", ".join(map("{}: {}".format, names, types))}) {{
  linalg.generic {{indexing_maps = [{", ".join(maps)}], iterator_types = [{", ".join(roles)}]}}
      ins({", ".join(names[:-1])} : {", ".join(types[:-1])}) outs({names[-1]} : {types[-1]}) {{
  ^bb0({", ".join(f"%x{k}: {element}" for k, element in enumerate(elements))}):
    {body}
  }}
  return
}}
"""


def _shapes(operands: list[list[str]], loops: list[str], draw: random.Random) -> list[list[int]]:
    while True:
        window = draw.choice(WINDOWS)
        sizes = {loop: window if loop in "rs" else draw.choice(SIZES) for loop in loops}
        shapes = [[_extent(subscript, sizes) for subscript in each] for each in operands]
        if prod(sizes.values()) in _WORK and max(map(prod, shapes)) <= _MAX_CELLS:
            return shapes


def _extent(subscript: str, sizes: dict[str, int]) -> int:
    terms = re.findall(r"([a-z])\*?(\d*)", subscript)
    return 1 + sum((sizes[loop] - 1) * int(factor or 1) for loop, factor in terms)


def _body(kind: str, elements: list[str], *, reduces: bool) -> str:
    """The product of the inputs, gathered into the output. A pool's window only gives its size."""
    *sources, result = elements
    lines: list[str] = []

    def compute(op: str, *operands: str, types: str = result) -> str:
        lines.append(f"%v{len(lines)} = arith.{op} {', '.join(operands)} : {types}")
        return f"%v{len(lines) - 1}"

    factors = [
        f"%x{k}" if source == result else compute("extsi", f"%x{k}", types=f"{source} to {result}")
        for k, source in enumerate(sources[: 1 if kind.startswith("pool") else None])
    ]
    value, suffix = factors[0], result[0]
    for factor in factors[1:]:
        value = compute(f"mul{suffix}", value, factor)
    if reduces:
        greatest = "maximumf" if suffix == "f" else "maxsi"
        value = compute(greatest if "max" in kind else f"add{suffix}", f"%x{len(sources)}", value)
    return "\n    ".join([*lines, f"linalg.yield {value} : {result}"])
