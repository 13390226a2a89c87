"""Read and write through the user's own `mlir-opt`, in the generic form that crosses releases."""

import re
import shlex
import subprocess
from dataclasses import dataclass

from hoistery.errors import InputError, Position, UsageError
from hoistery.ir.positions import INPUT

_ERROR = re.compile(r"^(?:<stdin>:(\d+):(\d+)|.*?): error: (.*)", re.MULTILINE)


@dataclass(frozen=True)
class Tool:
    """A command, with any arguments, that takes mlir-opt's flags. No shell sees it."""

    command: str
    allow_unregistered: bool

    def to_generic(self, source: bytes, name: str) -> bytes:
        """Generic text whose locations point into `source`."""
        result = self._run(source, ["--mlir-print-op-generic", "--mlir-print-debuginfo"])
        if result.returncode:
            line, column, message = _first_error(result)
            raise InputError(Position(name, line, column), f"{self.command}: {message}")
        if not result.stdout:
            raise UsageError(f"'{self.command}' printed nothing; --via needs a tool like mlir-opt")
        return result.stdout.replace(b'"<stdin>":', f'"{INPUT}":'.encode())

    def from_generic(self, text: bytes, *, generic: bool, debuginfo: bool, bytecode: bool) -> bytes:
        flags = {
            "--mlir-print-op-generic": generic,
            "--mlir-print-debuginfo": debuginfo,
            "--emit-bytecode": bytecode,
        }
        result = self._run(text, [flag for flag, wanted in flags.items() if wanted])
        if result.returncode:
            raise UsageError(f"'{self.command}' refused the result: {_first_error(result)[2]}")
        return result.stdout

    def _run(self, text: bytes, flags: list[str]) -> subprocess.CompletedProcess[bytes]:
        try:
            if not (words := shlex.split(self.command)):
                raise ValueError("it names no program")
            if self.allow_unregistered and "allow-unregistered-dialect" not in self.command:
                flags = [*flags, "--allow-unregistered-dialect"]
            return subprocess.run([*words, *flags], input=text, capture_output=True, check=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot run '{self.command}' for --via: {error}") from None


def _first_error(result: subprocess.CompletedProcess[bytes]) -> tuple[int, int, str]:
    report = result.stderr.decode(errors="replace").strip()
    if error := _ERROR.search(report):
        return int(error[1] or 0), int(error[2] or 0), error[3]
    return 0, 0, report.partition("\n")[0] or f"exit status {result.returncode}"
