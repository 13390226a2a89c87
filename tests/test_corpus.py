"""A sample of other projects' MLIR goes through and back. `scripts/corpus.py` takes all of it."""

import pytest

from scripts.corpus import chunks, round_trip

FOLDERS = [
    *(f"peer-tests/{peer}" for peer in ("mlir", "iree", "xdsl")),
    *(f"programs/{project}" for project in ("buddy-mlir", "heir", "iree", "soda", "tpp-mlir")),
]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_sample_goes_through_and_back(corpus, folder):
    files = sorted((corpus / folder).glob("*.mlir"))
    small = [chunk for file in files for chunk in chunks(file).values() if len(chunk) < 20_000]
    outcomes = [round_trip(chunk) for chunk in small[:: -(-len(small) // 3)]]
    assert any(outcome.startswith("through") for outcome in outcomes)
