import operator

from hypothesis import given, settings
from hypothesis import strategies as st

from hoistery.domains.linear import Linear, Symbol

SYMBOLS = [Symbol("x", k) for k in range(3)]
X, Y, Z = map(Linear.of, SYMBOLS)
numbers = st.integers(-9, 9)
expressions = st.recursive(
    numbers | st.sampled_from(SYMBOLS),
    lambda inner: (
        st.tuples(st.sampled_from([operator.add, operator.sub, operator.mul]), inner, inner)
        | st.tuples(st.sampled_from([operator.floordiv, operator.mod]), inner, st.integers(1, 6))
    ),
    max_leaves=8,
)


def compute(expression, number, symbol):
    if isinstance(expression, int):
        return number(expression)
    if isinstance(expression, Symbol):
        return symbol(expression)
    function, *operands = expression
    return function(*(compute(operand, number, symbol) for operand in operands))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(expressions, st.tuples(numbers, numbers, numbers))
def test_a_form_has_the_value_of_its_expression(expression, point):
    form = compute(expression, Linear, Linear.of)
    at_point = form.substitute(lambda a: Linear(point[a.position]) if a in SYMBOLS else None)
    assert at_point.value == compute(expression, int, lambda symbol: point[symbol.position])


def test_equal_polynomials_have_one_spelling():
    assert (X + Y) * (X - Y) == X * X - Y * Y
    assert Z + Y * 2 + X - Z == X + Y + Y
    assert (X - X).value == 0
