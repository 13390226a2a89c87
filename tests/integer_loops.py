"""Seeded loops full of integer tests and divisions, whose result shows every value and its order."""

import random
from functools import reduce

PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
BYTE_OPS = ("addi", "addi", "subi", "muli", "andi", "ori", "minsi", "maxsi", "minui", "maxui")


class Writer:
    """A function of two bounds and two other numbers, all of one type."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.type = self.rng.choice(("index", "index", "i32"))
        self.name, self.lines, self.count = f"f{seed}", [], 0

    def define(self, text):
        self.count += 1
        self.lines.append(f"%v{self.count} = {text}")
        return f"%v{self.count}"

    def constant(self, number):
        return self.define(f"arith.constant {number} : {self.type}")

    def op(self, mnemonic, a, b):
        return self.define(f"arith.{mnemonic} {a}, {b} : {self.type}")

    def mix(self, total, value):
        """Widens `value`, uses it as a subscript too, and hashes both into `total`."""
        cast = "index_cast {} : index" if self.type == "index" else "extsi {} : i32"
        wide = self.define(f"arith.{cast.format(value)} to i64")
        low = self.define(f"arith.index_cast {wide} : i64 to index")
        cell = self.define(
            f"memref.load %t[{self.define(f'arith.minui {low}, %last : index')}] : !t"
        )
        scaled = self.define(f"arith.muli {total}, %prime : i64")
        return self.define(
            f"arith.addi {scaled}, {self.define(f'arith.xori {wide}, {cell} : i64')} : i64"
        )

    def loop(self, variable, lower, upper, step, total, body):
        self.count += 1
        result, carried = f"%r{self.count}", f"%s{self.count}"
        self.lines.append(
            f"{result} = scf.for {variable} = {lower} to {upper} step {self.constant(step)}"
            f" iter_args({carried} = {total}) -> i64 : {self.type} {{"
        )
        self.lines.append(f"scf.yield {body(carried)} : i64 }}")
        return result

    def function(self, result, inputs):
        arguments = ", ".join(f"%{name}: {self.type}" for name in ("lo", "hi", "a", "b"))
        return "\n".join(
            [
                *(f"// ARGS @{self.name}: 8 {' '.join(map(str, row))}" for row in inputs),
                f"func.func @{self.name}(%t: !t, {arguments}) -> i64 {{",
                "%zero = arith.constant 0 : i64",
                "%prime = arith.constant 1000003 : i64",
                "%last = arith.constant 7 : index",
                *self.lines,
                f"return {result} : i64 }}",
            ]
        ).replace("!t", "memref<8xi64>")

    @property
    def top(self):
        return (1 << (63 if self.type == "index" else 31)) - 1

    def bounds(self):
        return self.rng.choice(
            [("%lo", "%hi"), (self.constant(0), "%hi"), (self.constant(0), self.constant(48))]
        )


def loop_with_tests(seed):
    w = Writer(seed)
    rng = w.rng

    def position(variables):
        value = w.op("muli", "%i", w.constant(rng.choice((1, 1, 1, 2, 3, -1, -2))))
        for term in rng.sample([*variables, "%a"], rng.randrange(2)):
            value = w.op(rng.choice(("addi", "subi")), value, term)
        return w.op("addi", value, w.constant(rng.randrange(-3, 4)))

    def limit():
        return rng.choice(("%hi", "%b", w.constant(rng.choice((0, 1, 5, 40, -30)))))

    def test(variables):
        sides = [position(variables) if rng.random() < 0.85 else "%row", limit()]
        rng.shuffle(sides)
        found = w.define(f"arith.cmpi {rng.choice(PREDICATES)}, {', '.join(sides)} : {w.type}")
        if rng.random() < 0.3:
            return w.define(f"arith.{rng.choice(('andi', 'ori'))} {found}, {test(variables)} : i1")
        return found

    def body(total, variables):
        for _ in range(rng.choice((1, 1, 2, 3))):
            value = position(variables)
            if rng.random() < 0.6:
                value = w.define(f"arith.select {test(variables)}, {value}, %a : {w.type}")
            elif rng.random() < 0.3:
                shifted = w.op("addi", w.op("addi", "%i", "%hi"), w.constant(rng.randrange(-2, 3)))
                value = w.op("remui", shifted, "%hi") if upper == "%hi" != lower != "%lo" else value
            else:
                for _ in range(rng.choice((1, 2))):
                    value = w.op(rng.choice(("minsi", "maxsi", "minui", "maxui")), value, limit())
            total = w.mix(total, value)
        return total

    def window(total):
        if rng.random() < 0.5:
            return body(total, ["%row"])
        ends = w.constant(rng.choice((0, -1))), w.constant(3)
        return w.loop("%k", *ends, 1, total, lambda inner: body(inner, ["%k", "%k", "%row"]))

    lower, upper = w.bounds()
    step = rng.choice((1, 1, 1, 2, 3))
    ends = w.constant(0), w.constant(3)
    result = w.loop(
        "%row", *ends, 1, "%zero", lambda t: w.loop("%i", lower, upper, step, t, window)
    )
    inputs = [
        (0, 30, 1, 17),
        (-20, 25, -4, -7),
        (5, 2, 0, 0),
        (0, 0, 0, 1),
        (0, 1, 1, 1),
        (1, 3, 0, 2),
    ]
    inputs += [(0, 20, w.top - 9, w.top), (-3, 20, 2, -w.top - 1), (0, 19, -w.top, 3)]
    if lower == "%lo":
        inputs += [(w.top - 20, w.top - 4, 9, w.top - 9), (-w.top - 1, -w.top + 20, -5, 0)]
    return w.function(result, inputs)


def loop_with_divisions(seed):
    w = Writer(seed)
    rng = w.rng
    divisors = ["%b", "%b", w.constant(rng.choice((2, 3, 8, 12))), w.constant(rng.choice((4, 24)))]
    offset = rng.choice((None, None, "%a", w.constant(rng.choice((5, -3)))))

    def body(total):
        values = [w.op("addi", "%i", offset) if offset else "%i"]
        for _ in range(rng.choice((1, 2, 3))):
            dividend, divisor, sign = rng.choice(values), rng.choice(divisors), rng.choice("su")
            values += [w.op(f"{name}{sign}i", dividend, divisor) for name in ("div", "rem")]
        for value in ("%i", *values):
            total = w.mix(total, value)
        return total

    lower, upper = w.bounds()
    result = w.loop("%i", lower, upper, 1, "%zero", body)
    inputs = [
        (0, 40, 0, 8),
        (3, 41, 6, 7),
        (-20, 25, -4, 5),
        (9, 2, 0, 4),
        (0, 0, 0, 9),
        (0, 30, 1, 1),
    ]
    inputs += [(0, 30, 2, -6), (2, 30, 3, w.top), (0, 30, w.top - 9, 5), (0, 30, 0, -w.top - 1)]
    inputs += [(9, -w.top, 0, 4)]
    if lower == "%lo":
        inputs += [(w.top - 30, w.top, 0, 7), (w.top - 30, w.top, -40, w.top - 10)]
    return w.function(result, inputs)


def every_pair_of_bytes(seed):
    """Branches, clamps, divisions and carried values, on every pair of `i8` values."""
    w = Writer(seed)
    rng, w.type = w.rng, "i8"

    def pick(values):
        if rng.random() < 0.3:
            return w.constant(rng.choice((0, 1, 1, 2, 3, 7, 15, 100, 127, -1, -4, -128)))
        return rng.choice(values[-4:] + values[:2])

    def compare(values):
        return w.define(f"arith.cmpi {rng.choice(PREDICATES)}, {pick(values)}, {pick(values)} : i8")

    def condition(values):
        if rng.random() < 0.7:
            return compare(values)
        return w.define(
            f"arith.{rng.choice(('andi', 'ori'))} {compare(values)}, {compare(values)} : i1"
        )

    def block(values, depth):
        made = []
        for _ in range(rng.randrange(2, 5)):
            made.append(statement(values + made, depth))
        if rng.random() < 0.5:
            return made[-1]
        return reduce(lambda a, b: w.op("addi", w.op("muli", a, w.constant(3)), b), made)

    def statement(values, depth):
        kind, a, b = rng.random(), pick(values), pick(values)
        w.count += 1
        name = f"%n{w.count}"
        if kind < 0.25 and depth < 3:
            w.lines.append(f"{name} = scf.if {condition(values)} -> i8 {{")
            w.lines.append(f"scf.yield {block(values, depth + 1)} : i8 }} else {{")
            w.lines.append(f"scf.yield {block(values, depth + 1)} : i8 }}")
            return name
        if kind < 0.33 and depth < 2:
            start = w.op("minsi", a, w.constant(100))
            end, step = (
                w.op("minsi", b, w.op("addi", start, w.constant(5))),
                w.constant(rng.choice((1, 2))),
            )
            w.lines.append(
                f"{name} = scf.for {name}i = {start} to {end} step {step}"
                f" iter_args({name}c = {pick(values)}) -> i8 : i8 {{"
            )
            w.lines.append(f"scf.yield {block([*values, b, f'{name}i', f'{name}c'], 2)} : i8 }}")
            return name
        if kind < 0.55:
            return w.define(f"arith.select {condition(values)}, {a}, {b} : i8")
        if kind < 0.65:
            positive = w.op("maxsi", b, w.constant(1))
            return w.op(rng.choice(("divsi", "remsi", "remui", "divui", "floordivsi")), a, positive)
        return w.op(rng.choice(BYTE_OPS), a, b)

    result = block(["%x", "%y"], 0)
    body = "\n".join(w.lines)
    return f"// ARGS @{w.name}: 0\n" + on_every_pair(w.name, body, result)


def on_every_pair(name, body, result):
    """Hashes `result`, an `i8` that `body` computes from %x and %y. Its argument is zero."""
    return f"""func.func @{name}(%zero: i32) -> i32 {{
      %one = arith.constant 1 : i32
      %prime = arith.constant 1000003 : i32
      %size = arith.constant 256 : i32
      %count = arith.addi %zero, %size : i32
      %all = scf.for %p = %zero to %count step %one iter_args(%outer = %zero) -> i32 : i32 {{
        %y = arith.trunci %p : i32 to i8
        %row = scf.for %q = %zero to %count step %one iter_args(%hash = %outer) -> i32 : i32 {{
          %x = arith.trunci %q : i32 to i8
          {body}
          %wide = arith.extui {result} : i8 to i32
          %scaled = arith.muli %hash, %prime : i32
          %next = arith.addi %scaled, %wide : i32
          scf.yield %next : i32
        }}
        scf.yield %row : i32
      }}
      return %all : i32
    }}"""
