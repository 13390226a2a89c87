"""Results as JSON, with the machine and the revision that gave them."""

import json
import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

from hoistery.run.toolchain import run_tool

ROOT = Path(__file__).resolve().parent.parent


def save(path: Path, **results: Any) -> None:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    describe = ["git", "-C", ROOT, "describe", "--always", "--dirty"]
    setting = {
        "revision": subprocess.run(describe, capture_output=True, text=True).stdout.strip(),
        "processor": processor[1] if processor else platform.machine(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "clang": run_tool("clang", "-dumpversion", text="").strip(),
    }
    path.write_text(json.dumps(setting | results, indent=1) + "\n")
