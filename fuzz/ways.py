"""The ways in which hoistery is run on a batch."""

from __future__ import annotations

import importlib
import pkgutil
import random
from dataclasses import dataclass, replace
from typing import Any

import hoistery
import hoistery.passes
from fuzz.checking import Optimised, Rewrite
from hoistery.options import Options
from hoistery.pipeline import PASSES

# Each batch is optimised in a forked process, which would otherwise import these anew.
for _module in pkgutil.iter_modules(hoistery.passes.__path__, "hoistery.passes."):
    importlib.import_module(_module.name)
for _name in ("hoistery.api", "islpy", "ml_dtypes"):
    importlib.import_module(_name)

# Without a small cache, no generated program would be large enough to be tiled for it.
TUNINGS: tuple[dict[str, Any], ...] = (
    {},
    {"vector_bits": 128, "cache_bytes": 2048},
    {"fold_constants": False, "min_constant_work": 0},
    {"vector_bits": 512, "cache_bytes": 8192},
    {"guards": False},
)


@dataclass(frozen=True)
class Way:
    """These passes in this order, or else the pipeline of this level."""

    passes: tuple[str, ...] = ()
    level: int = 2
    tuning: int = 0

    def __call__(self, text: str) -> Optimised:
        options = Options(level=self.level, passes=self.passes or None, **TUNINGS[self.tuning])
        result = hoistery.optimize(text, options=options, remarks=False)
        rewrites = [
            Rewrite(f"{edit.pass_name.removesuffix('-unguarded')}/{edit.rule}", edit.position.line)
            for edit in result.edits
        ]
        return Optimised(result.text, rewrites)

    def __str__(self) -> str:
        flags = [f"-p {','.join(self.passes)}" if self.passes else f"-O{self.level}"]
        for name, value in TUNINGS[self.tuning].items():
            flag = name.replace("_", "-")
            flags.append(f"--no-{flag}" if value is False else f"--{flag} {value}")
        return " ".join(flags)


def tuned(way: Way, turn: int) -> Way:
    return replace(way, tuning=turn % len(TUNINGS))


def way_for(turn: int) -> Way:
    """Of eight turns, three go to -O2, one to -O1, two to single passes, two to random orders."""
    names, rng = list(PASSES), random.Random(turn)
    if turn % 4 == 1:
        return Way((names[turn // 4 % len(names)],))
    if turn % 4 == 2:
        return Way(tuple(rng.choices(names, k=rng.randint(2, 8))))
    return Way(level=1 if turn % 8 == 3 else 2)
