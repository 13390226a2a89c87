"""Small functions over a few buffers, for the tests of the memory passes."""

import re

_PROLOGUE = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %p = arith.cmpi ult, %n, %c4 : index
  %lanes = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : vector<4xf32>
  %mask = vector.create_mask %n : vector<4xi1>
"""
_TYPES = {
    "!A": "memref<16xf32>",
    "!M": "memref<4x4xf32>",
    "!V": "vector<4xf32>",
    "!T": "tensor<16xf32>",
}
_INPUTS = ("_ _ _ 0 1.5 2.5", "_ _ _ 7 1.5 2.5", "_ _@0 _@0 3 1.5 2.5", "_ _@0+1 _ 8 1.5 2.5")


def function(name, body):
    """It has buffers %a, %b and %m, an index %n of at most 8, and floats %x and %y.

    It returns %r if the body defines that. `load %a[..]` and `store %x, %a[..]` need no type.
    """

    def typed(found):
        return f"memref.{found[0]} : {'!M' if ',' in found[1] else '!A'}"

    body = re.sub(r"(?m)(?<![.\w])(?:load |store %\w+, )%\w+(\[[^]]*\])$", typed, body)
    text = (
        "".join(f"// ARGS @{name}: {line}\n" for line in _INPUTS)
        + f"func.func @{name}(%a: !A, %b: !A, %m: !M, %n: index, %x: f32, %y: f32) -> f32 {{"
        + f"{_PROLOGUE}{body}\n  return {'%r' if '%r =' in body else '%x'} : f32\n}}\n"
    )
    return re.sub(r"![AMVT]\b", lambda found: _TYPES[found[0]], text)


def count(result, *kinds):
    """The ops outside fallbacks whose names end in one of `kinds`."""
    ops = result.context.walk(result.context.program.module)
    return sum(op.name.endswith(kinds) for op in ops)
