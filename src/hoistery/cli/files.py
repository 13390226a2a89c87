"""Read a command's input, and write its output whole or not at all."""

import contextlib
import os
import secrets
import shlex
import shutil
import sys
import tempfile
import traceback
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from hoistery.errors import HoisteryError, InternalError, StaleHandleError, UsageError
from hoistery.ir import limits
from hoistery.ir.lexical import is_bytecode

STANDARD_STREAM = "-"
_FAULTS = (InternalError, StaleHandleError)


def read_input(path: str) -> tuple[bytes, str]:
    """The content of a file or of stdin, and what messages call it."""
    name = "<stdin>" if path == STANDARD_STREAM else click.format_filename(path)
    if path != STANDARD_STREAM:
        limits.check_size(os.stat(path).st_size, name)
    with click.open_file(path, "rb") as stream:
        return stream.read(), name


def keep_inputs(inputs: Iterable[str], output: str | None) -> None:
    """Refuse to write over a file that the output is no new version of."""
    if output and output != STANDARD_STREAM and os.path.isfile(output):
        for path in filter(os.path.exists, inputs):
            if os.path.samefile(path, output):
                raise UsageError(
                    f"the output would replace the input {click.format_filename(path)}"
                )


def write_output(path: str, pieces: Sequence[bytes]) -> None:
    """Replace a file only once the new one is whole. Devices and pipes are written directly."""
    try:
        if path == STANDARD_STREAM or _is_stream(path):
            with click.open_file(path, "wb" if path == STANDARD_STREAM else "ab") as stream:
                stream.writelines(pieces)
                stream.flush()
        else:
            _replace(Path(os.path.realpath(path)), pieces)
    except OSError as error:
        error.filename = "<stdout>" if path == STANDARD_STREAM else path
        raise


def _is_stream(path: str) -> bool:
    # /dev/stdout may lead to a regular file, which the shell holds open.
    if path.startswith(("/dev/std", "/dev/fd/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


def _replace(target: Path, pieces: Sequence[bytes]) -> None:
    # Click's atomic files replace the target even when writing fails.
    draft = target.with_name(f".hoistery-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                target.open("ab").close()  # A file that is write-protected stays so.
                shutil.copymode(target, draft)
            stream.writelines(pieces)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def reproducer_on_fault(source: bytes) -> Iterator[None]:
    """Make any fault of hoistery's own an `InternalError` that names a file to reproduce it."""
    try:
        yield
    except Exception as error:
        ours = isinstance(error, HoisteryError)
        if isinstance(error, OSError | MemoryError) or (ours and not isinstance(error, _FAULTS)):
            raise
        cause = str(error) if ours else f"{type(error).__name__}: {error}"
        path = _write_reproducer(source, error)
        raise InternalError(f"{cause}\nnote: please report it with the file {path}") from error


def _write_reproducer(source: bytes, error: Exception) -> str:
    """The input. Text also gets the command and the traceback, last, so that no line moves."""
    suffix = ".mlirbc" if is_bytecode(source) else ".mlir"
    with tempfile.NamedTemporaryFile(prefix="hoistery-bug-", suffix=suffix, delete=False) as file:
        file.write(source)
        if not is_bytecode(source):
            story = [shlex.join(["hoistery", *sys.argv[1:]]), "\n"]
            lines = "".join(story + traceback.format_exception(error)).splitlines()
            file.write("".join(f"\n// {line}" for line in lines).encode(errors="replace") + b"\n")
    return file.name
