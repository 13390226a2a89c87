"""The least changes to a subscript that must leave iterations free to meet in one cell."""

from loop_cases import X, function, loop, read
from near_misses import assert_only_the_first, each

from hoistery.legality.schedules import is_independent


def apply(form, name="%k", symbol="%d"):
    return f"{name} = affine.apply affine_map<(i, j)[n] -> ({form})>(%i, %j)[{symbol}]\n"


def nest(subscript, columns="%d", before=""):
    """It stores to the cell %k, for each row %i and column %j."""
    body = f"{subscript}\nmemref.store %f, %x[%k] : {X}"
    return loop(before + loop(body, f"scf.for %j = %c0 to {columns} step %c1"))


def rows(width="%d", column="%j", row="%i"):
    return f"%start = arith.muli {row}, {width} : index\n%k = arith.addi %start, {column} : index"


OPAQUE = "%o = arith.xori %i, %j : index\n"
HALF = "%half = affine.apply affine_map<(i) -> (i floordiv 2)>({})\n"
MAY_MEET = {
    "a_quotient_of_a_computed_value": nest(OPAQUE + HALF.format("«%d|%o»") + "%k = arith.addi %i, %half : index"),
    "a_product_with_a_counter": nest("%product = arith.muli «%n|%j», %d : index\n%k = arith.addi %i, %product : index"),
    "a_product_with_a_computed_value": nest(OPAQUE + "%product = arith.muli «%n|%o», %d : index\n%k = arith.addi %i, %product : index"),
    "a_quotient_of_a_counter": nest(apply("i + «n|j» floordiv 2")),
    "rows_that_are_too_short": nest(rows(), "«%d|%n»"),
    "a_negative_column": nest(apply("i * n + j«| - 1»")),
    "a_computed_column": nest(OPAQUE + rows(column="«%j|%o»")),
    "a_computed_width": nest(OPAQUE + rows("«%d|%o»")),
    "a_width_that_is_squared": nest("%square = arith.muli %d, %d : index\n" + rows("«%d|%square»")),
    "a_width_that_varies": nest(rows("«%d|%half»"), "«%d|%half»", "«|" + HALF.format("%i") + "»"),
}  # fmt: skip


@each(MAY_MEET)
def test_the_rows_are_not_independent(case):
    def are_independent(body):
        (outer,) = read(function(body))[1].nodes
        return is_independent(outer, ())

    assert_only_the_first(are_independent, case)
