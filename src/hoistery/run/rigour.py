"""How hard a comparison looks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rigour:
    optimised: bool = True
    """Compare at -O3 as well as -O0, and there on `// BENCH:` lines too."""
    screen: bool = True
    """Look for undefined behaviour of the original that does not trap by itself."""
    invent: bool = False
    """Invent inputs for every public function, even where the program gives some."""
    overlap: bool = True
    """Let invented memrefs overlap."""
    seconds: float = 10
    """The CPU time that one call of the original may take."""
    memory: int = 4 << 30
    """The bytes that one process may take."""


THOROUGH = Rigour()
QUICK = Rigour(optimised=False, screen=False)
