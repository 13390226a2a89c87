"""The least changes that must stop a load from being taken out of a stored vector.

The passes ask only about cells that they have proved covered, so these ask `lanes` itself.
"""

from memory_cases import function
from near_misses import DECLARED, assert_only_the_first, each
from programs import context_of

from hoistery.rewrite import lanes

SETUP = """%square = memref.expand_shape %a [[0, 1]] output_shape [4, 4] : !A into !M
    %unknown = "acme.pure"() : () -> memref<16xf32, affine_map<(i) -> (i floordiv 2, i mod 2)>>
"""


def asked(outer, inner, held, wanted):
    """The types, and the cells of two loads."""
    types = f'%h, %w = "acme.pure"() : () -> ({held}, {wanted})'
    context = context_of(function("f", f"{SETUP}%0 = {outer}\n%1 = {inner}\n{types}"), DECLARED)
    *_, first, second, typed, _ = context.program.module.body.ops[0].body.ops
    outer, inner = (context.facts.effects.own(op)[0].footprint for op in (first, second))
    return typed.results[0].type, outer, typed.results[1].type, inner


def load(count, at="%c0"):
    return f"vector.load %a[{at}] : !A, vector<{count}xf32>"


EIGHT, CELL = "vector<8xf32>", "memref.load %a[%c0] : !A"
NOT_RESHAPED = {
    "from_a_scalable_vector": "vector<«4|[4]»xf32>; vector<1x4xf32>",
    "to_a_scalable_vector": "vector<1x4xf32>; vector<«4|[4]»xf32>",
    "to_another_type": "vector<1x4xf32>; vector<4x«f32|i32»>",
}


@each(NOT_RESHAPED)
def test_a_vector_is_not_reshaped(case):
    def is_reshaped(text):
        held, _, wanted, _ = asked(CELL, CELL, *text.split(";"))
        return lanes.reshape(held, wanted)

    assert_only_the_first(is_reshaped, case)


NO_PART = {
    "of_another_rank": (load(8), CELL, "vector<«8|8x2»xf32>", "f32"),
    "of_no_rank": (f"«{load(8)}|{CELL}»", CELL, "vector<«8x|»f32>", "f32"),
    "of_another_type": (load(8), CELL, EIGHT, "«f32|i32»"),
    "scalable": (load(8), load("«2|[2]»"), EIGHT, "vector<«2|[2]»xf32>"),
    "past_the_end": (load(8), load("«4|5»", "%c4"), EIGHT, "vector<«4|5»xf32>"),
    "before_the_start": (load(8, "%c2"), load(4, "«%c2|%c1»"), EIGHT, "!V"),
    "without_addresses": (load(8), "memref.load «%square[%c0, %c1] : !M|%unknown[%c1] : memref<16xf32, affine_map<(i) -> (i floordiv 2, i mod 2)>>»", EIGHT, "f32"),
}  # fmt: skip


@each(NO_PART)
def test_no_part_is_taken(case):
    assert_only_the_first(lambda text: lanes.part(*asked(*text.split(";"))), ";".join(case))
