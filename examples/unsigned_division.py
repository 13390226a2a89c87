"""A pass: divide without signs where neither operand can be negative.

hoistery opt examples/tiles.mlir --load examples/unsigned_division.py -p unsigned-division
"""

from hoistery import Analysis, Context, Extension, No, Op, Pass, Reason

UNSIGNED = {"arith.divsi": "arith.divui", "arith.remsi": "arith.remui"}


def run(function: Op, context: Context) -> None:
    analysis = Analysis(context.facts)
    for op in context.walk(function):
        if op.name not in UNSIGNED:
            continue
        doubtful = [value for value in op.operands if not analysis.known_nonnegative(value, op)]
        if doubtful:
            why = f"{analysis.name(doubtful[0])} may be negative"
            context.missed(op, "stays signed", No(Reason.UNSUPPORTED, doubtful[0].op, why))
        elif context.apply("unsigned", op, "made unsigned"):
            new = context.before(op).op(UNSIGNED[op.name], op.operands, [op.result.type])
            context.editor.replace(op, new.results)


extension = Extension(passes={"unsigned-division": Pass("Divide without signs.", run)})
