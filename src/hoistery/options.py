"""Everything that a user can set. A field with a `help` text is also a flag of the command."""

from dataclasses import dataclass, field
from typing import Any, Literal


def _option(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class Options:
    level: int = 2
    """1 keeps linalg ops whole and never duplicates a loop. 2 is everything, tuned for a CPU."""
    passes: tuple[str, ...] | None = None
    """Run these instead of the level's pipeline."""
    hoisting_policy: Any = None
    """A subclass of `hoistery.HoistingPolicy`, for `licm` and `promote` to use in its place."""
    edit_limit: int | None = _option(None, "Stop after this many edits, to bisect a fault.")
    guards: bool = _option(True, "Test at run time whether buffers overlap, where it helps.")
    assume_noalias_args: bool = _option(
        False, "Promise that the memref arguments of a function overlap nothing else."
    )
    index_bits: int = _option(64, "The width of the index type on the target: 64 or 32.")
    max_growth: int = _option(20_000, "The most ops that copies of code may add to one function.")
    max_hoisted_bytes: int = _option(
        1 << 30, "Leave allocations of a known size above this in their loops."
    )
    max_live_values: int | None = _option(
        None, "The most values that hoisting may add to those that live through one loop."
    )
    fold_constants: bool = _option(True, "Evaluate constant expressions now, where that is exact.")
    initializer: Literal["auto", "util", "once", "none"] = _option(
        "auto", "Compute other constants at start-up (util, for IREE) or in the first call (once)."
    )
    min_constant_work: int = _option(
        256, "The operations a call that a hoisted constant must save."
    )
    constant_work_per_byte: int = _option(
        4, "The operations a call that pay for each byte that a hoisted constant adds."
    )
    constant_allowance: int = _option(
        1 << 20, "The bytes that hoisted constants may add in all without paying for them."
    )
    constant_policy: Any = None
    """A subclass of `ConstantPolicy`, to decide instead of `CostPolicy`."""
    vector_bits: int = _option(256, "The width of the vector registers to tile for.")
    cache_bytes: int = _option(1 << 20, "The size of the cache to tile for.")
