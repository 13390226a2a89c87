"""Optimising from Python."""

from dataclasses import dataclass

from hoistery import pipeline
from hoistery.ir.editor import Edit
from hoistery.ir.reading import read
from hoistery.ir.writing import render
from hoistery.options import Options
from hoistery.rewrite.remarks import Remark
from hoistery.semantics.registry import Descriptions


@dataclass(frozen=True)
class Result:
    text: str
    edits: list[Edit]
    remarks: list[Remark]


def optimize(
    source: str,
    options: Options | None = None,
    *,
    descriptions: Descriptions | None = None,
    remarks: bool = False,
) -> Result:
    document = read(source, "<string>", allow_unregistered=True)
    outcome = pipeline.run(
        document, options or Options(), descriptions or Descriptions(), remarks=remarks
    )
    return Result(render(document).decode(), outcome.edits, outcome.remarks)
