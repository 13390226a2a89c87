"""Name the pass that made a module invalid."""

import contextlib
import dataclasses
from collections.abc import Iterator

from hoistery.errors import InternalError
from hoistery.extensions import Extension
from hoistery.ir.document import Document
from hoistery.options import Options


@contextlib.contextmanager
def naming_the_pass(document: Document, extension: Extension, options: Options) -> Iterator[None]:
    """For writing an optimised document. To verify after each pass is slow, so it is done only
    once the result has proved invalid, in a second run."""
    try:
        yield
    except InternalError:
        again = dataclasses.replace(document, module=document.reparse(document.source))

        def verify(pass_name: str) -> None:
            try:
                again.verify()
            except InternalError as error:
                raise InternalError(f"after pass '{pass_name}', {error}") from None

        extension.run(again, options, after_pass=verify)
        raise
