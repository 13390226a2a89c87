"""Run a program before and after a change."""

from dataclasses import replace

from hoistery.run import QUICK, THOROUGH, Outcome, compare
from hoistery.run.comparing import inputs_of


def assert_same(before, after, *, optimised=False):
    """Both programs compute the same bits at -O0, and at -O3 too if `optimised`.

    The inputs are the `// ARGS:` lines of `before`, every one of which must run, or else invented.
    """
    has_inputs = bool(inputs_of(before))
    comparison = compare(
        before, after, replace(QUICK if has_inputs else THOROUGH, optimised=optimised)
    )
    assert comparison.outcome is Outcome.SAME, f"{comparison}\n\n{after}"
    if has_inputs:
        assert not any(f.set_aside for f in comparison.functions.values()), str(comparison)
