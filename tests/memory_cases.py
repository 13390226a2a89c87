"""Small functions over a few buffers, for the tests of the memory passes."""

import re

from near_misses import assert_only_the_first, makes
from programs import function_text, index_constants

_PARAMETERS = "%a: !A, %b: !A, %m: !M, %n: index, %x: f32, %y: f32"
_PROLOGUE = f"""{index_constants(0, 1, 2, 4, 8)}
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
    returns = f"{'%r' if '%r =' in body else '%x'} : f32"
    text = function_text(name, _PARAMETERS, _PROLOGUE, body, inputs=_INPUTS, returns=returns)
    return re.sub(r"![AMVT]\b", lambda found: _TYPES[found[0]], text)


def check(body, rule, passes, symbols=""):
    """The near miss is the body of a `function`, or lies in the `symbols` before it."""

    def is_made(text):
        head, _, code = text.partition("\0")
        return makes(rule, passes)(head + function("f", code))

    assert_only_the_first(is_made, f"{symbols}\0{body}")


def fill(buffer, of="!A", value="%x"):
    return f"linalg.fill ins({value} : f32) outs({buffer} : {of})\n"


def copy(source, target, of="!A", to=None):
    return f"memref.copy {source}, {target} : {of} to {to or of}\n"


def generic(inputs, outputs, body, maps=None):
    count = len(inputs) + len(outputs)
    maps = ", ".join(f"affine_map<(i) -> ({each})>" for each in maps or ["i"] * count)
    listed = [
        f"({', '.join(side)} : {', '.join(['!A'] * len(side))})" for side in (inputs, outputs)
    ]
    return f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
        ins{listed[0]} outs{listed[1]} {{
      ^bb0({", ".join(f"%e{k}: f32" for k in range(count))}):
        {body}
      }}\n"""


T = "%t = memref.alloc() : !A\n"
U = "%u = memref.alloca() : !A\n"
OUT = copy("%t", "%a")


REPEATING = "memref<4x4xf32, strided<[«4|0», 1]>>"
SHIFTED = "memref<8xf32, strided<[1], offset: ?>>"
YIELD = "linalg.yield %e0 : f32"


TENSORS = "%e = tensor.splat %y : !T\n %other = tensor.splat %x : !T\n"
INSERTED = TENSORS + "%0 = tensor.insert %x into %e[%n] : !T\n"
