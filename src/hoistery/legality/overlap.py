"""Whether an access keeps clear of a set of others, if need be by a test at run time."""

from collections.abc import Callable, Iterable
from itertools import islice

from hoistery.analysis.accesses import Access, AccessSet
from hoistery.analysis.aliases import ANYTHING
from hoistery.analysis.facts import Facts
from hoistery.ir.mirror import Op, Value
from hoistery.legality.verdict import YES, Disjoint, No, Reason, Verdict, Yes, tested_values
from hoistery.semantics.description import Kind

MAX_TESTS = 32


def refusal(blocker: Access) -> No:
    if blocker.base == ANYTHING:
        return No(Reason.UNKNOWN_OP, blocker.op)
    return No(Reason.MAY_BE_OVERWRITTEN if blocker.modifies else Reason.MAY_BE_READ, blocker.op)


def apart(a: Access, b: Access) -> Verdict:
    """For accesses on two bases that may alias: the guard that tells them apart."""
    if ANYTHING in (a.base, b.base):
        return No(Reason.UNKNOWN_OP, (b if b.base == ANYTHING else a).op)
    no = No(Reason.MAY_OVERLAP, b.op)
    first, second = a.enclosure, b.enclosure
    if first is None or second is None:
        return no
    return Yes((Disjoint(*sorted((first, second), key=_order)),), no)


def _order(enclosure: Value | Op) -> tuple[int, str]:
    if isinstance(enclosure, Value):
        return enclosure.order[0], ""
    return -1, enclosure.attr("sym_name")


def clear_of_other_bases(access: Access, others: AccessSet) -> Verdict:
    verdict: Verdict = YES
    for count, other in enumerate(islice(others.samples_of_other_bases(access), MAX_TESTS + 1)):
        verdict &= apart(access, other) if count < MAX_TESTS else No(Reason.MAY_OVERLAP, other.op)
        if not verdict:
            break
    return verdict


def clear_of(
    access: Access, others: AccessSet, excused: Callable[[Access], bool] | None = None
) -> Verdict:
    """Whether `access` overlaps none of `others`, apart from `excused` ones on its own base."""
    for other in others.on_same_base(access):
        if not (excused and excused(other)):
            return refusal(other)
    return clear_of_other_bases(access, others)


def pairwise_apart(accesses: list[Access], facts: Facts) -> Verdict:
    """The guards under which accesses on different bases never conflict."""
    reads, writes = AccessSet(facts), AccessSet(facts)
    samples = {
        (a.base, a.enclosure, a.modifies): a for a in accesses if a.kind is not Kind.ALLOCATE
    }
    for access in samples.values():
        (writes if access.modifies else reads).add(access)
    verdict: Verdict = YES
    for access in writes:
        verdict = (
            verdict & clear_of_other_bases(access, writes) & clear_of_other_bases(access, reads)
        )
    return verdict


def unthreatened(access: Access, threats: Iterable[Access], start: Op) -> Verdict:
    """Whether none of `threats`, which run after `start`, touches the memory of `access`."""
    verdict: Verdict = YES
    for threat in threats:
        if not (verdict := verdict & apart(access, threat)):
            return verdict
    # A buffer that is defined later may be another one each time that the threat runs.
    if verdict and not all(side.is_visible_at(start) for side in tested_values(verdict.guards)):
        return verdict.unguarded
    return verdict
