"""Refuse bytes that are neither UTF-8 text nor bytecode that MLIR can read safely."""

import codecs
import subprocess
import sys

from hoistery.errors import InputError, Position
from hoistery.ir import limits
from hoistery.ir.lexical import position_at

_DECODE_STEP = 2**20
_PRINT_OUTLINE = """
import sys
from iree.compiler import ir
context = ir.Context()
context.allow_unregistered_dialects = True
try:
    module = ir.Module.parse(sys.stdin.buffer.read(), context)
except ir.MLIRError:
    sys.exit()
module.operation.print(file=sys.stdout.buffer, binary=True, print_generic_op_form=True,
                       assume_verified=True, large_elements_limit=1, large_resource_limit=1)
"""


def check_encoding(source: bytes, name: str) -> None:
    if source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(Position(name, 1, 1), "the file is UTF-16; save it as UTF-8")
    if (offset := source.find(b"\0")) >= 0:
        message = "the file is binary (it has a NUL byte), but is not MLIR bytecode"
        raise InputError(position_at(source, offset, name), message)
    done = len(source) if source.isascii() else 0
    try:
        while done < len(source):  # In steps, because decoded text can be four times the size.
            end = done + _DECODE_STEP
            done += codecs.utf_8_decode(source[done:end], "strict", end >= len(source))[1]
    except UnicodeDecodeError as error:
        message = f"byte 0x{error.object[error.start]:02x} is not UTF-8; save the file as UTF-8"
        raise InputError(position_at(source, done + error.start, name), message) from None


def check_bytecode(source: bytes, name: str) -> None:
    """MLIR trusts bytecode, and nothing shows its depth unread, so another process tries it."""
    command = [sys.executable, "-P", "-c", _PRINT_OUTLINE]
    trial = subprocess.run(command, input=source, capture_output=True, check=False)
    if trial.returncode:
        raise InputError(Position(name), "the bytecode is damaged, or nested past the limit")
    try:
        limits.check_text(trial.stdout, name)
    except InputError as error:
        raise InputError(Position(name), error.message) from None
