import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
CORPUS = ROOT.parent / "shared" / "corpus"


def pytest_configure(config):
    config.addinivalue_line("markers", "corpus: reads other projects' programs in ../shared/corpus")
    paths = [str(ROOT / "src"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.environ.setdefault("HOISTERY_CACHE", str(ROOT / ".native_cache"))


def pytest_runtest_setup(item):
    needs_corpus = item.get_closest_marker("corpus") or "corpus" in item.fixturenames
    if needs_corpus and not CORPUS.is_dir():
        pytest.skip("../shared/corpus is absent")


@pytest.fixture(scope="session")
def corpus():
    """The folder of other projects' programs. Tests that use it are skipped where it is absent."""
    return CORPUS
