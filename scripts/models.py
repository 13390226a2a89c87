"""Checks `hoist-constants` on exported models, beside IREE's pass.

python scripts/models.py minilm.mlir resnet50.mlir

See docs/passes/hoist-constants.md.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

MAX_GROWTH, MAX_TIME_RATIO, MAX_MEMORY_RATIO, MAX_ERROR = 1.1, 4, 6, 1e-4
TOOLS = Path(sys.executable).parent


def measured(*command):
    """The seconds and the peak bytes of a command."""
    started = time.perf_counter()
    process = subprocess.Popen(command)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024


def run_with_iree(path, function="main"):
    """The first result, on seeded inputs. IREE's own hoisting and evaluation are off."""
    with path.open() as file:
        head = next(line for line in file if f"@{function}(" in line)
    rng, inputs = np.random.default_rng(0), []
    for sizes, element in re.findall(r"tensor<((?:\d+x)*)(\w+)>", head.partition("->")[0]):
        shape = [int(size) for size in sizes.split("x")[:-1]]
        is_tokens = element == "i64"
        inputs.append(
            rng.integers(1000, size=shape) if is_tokens else rng.random(shape, np.float32)
        )
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder) / "model.vmfb"
        flags = (
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
            "--iree-llvmcpu-target-cpu=host",
            "--iree-opt-const-expr-hoisting=false",
            "--iree-opt-const-eval=false",
        )
        subprocess.run([TOOLS / "iree-compile", *flags, path, "-o", binary], check=True)
        for k, array in enumerate(inputs):
            np.save(Path(folder) / f"{k}.npy", array)
        given = [f"--input=@{k}.npy" for k in range(len(inputs))]
        call = (f"--module={binary}", f"--function={function}", *given, "--output=@out.npy")
        command = [TOOLS / "iree-run-module", "--device=local-sync", *call]
        subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL)
        return np.load(Path(folder) / "out.npy")


def weight_only_work(path):
    """The linalg ops left in functions that read tensors, all of them derived from weights.

    This knows nothing of the pass's analysis or policy, so that it can disagree with them.
    """
    from iree.compiler import ir

    with ir.Context():
        module, left = ir.Module.parse(path.read_bytes()), []
        for function in module.body.operations:
            if function.operation.name != "func.func":
                continue
            fixed, from_weights = set(), set()
            for op in (each.operation for each in function.regions[0].blocks[0].operations):
                used = _used_by(op)
                if not used <= fixed:
                    continue
                fixed.update(op.results)
                shaped = [r for r in op.results if isinstance(r.type, ir.RankedTensorType)]
                if op.name in ("arith.constant", "util.global.load") or used & from_weights:
                    from_weights.update(shaped)
                    if op.name.startswith("linalg.") and shaped:
                        left.append(f"{op.name} -> {shaped[0].type}")
    return left


def _used_by(op):
    used, own = set(op.operands), set()
    for block in (block for region in op.regions for block in region.blocks):
        own.update(block.arguments)
        for inner in block.operations:
            used |= _used_by(inner.operation)
            own.update(inner.results)
    return used - own


def optimise(model, ours):
    """Runs both passes. Gives our output, a heading, and figures with their limits."""
    size = model.stat().st_size
    command = ("-m", "hoistery", "opt", "-p", "hoist-constants", "--initializer", "util")
    seconds, peak = measured(sys.executable, *command, model, "-o", ours)
    theirs, _ = measured(
        TOOLS / "iree-opt",
        "--iree-util-hoist-into-globals",
        model,
        "-o",
        ours.with_name("iree.mlir"),
    )
    heading = f"{model.name}: {size / 1e6:.0f} MB, {seconds:.1f} s, IREE's pass {theirs:.1f} s"
    return (
        ours,
        heading,
        [
            ("file size, over the input's", ours.stat().st_size / size, MAX_GROWTH),
            ("time, over IREE's", seconds / theirs, MAX_TIME_RATIO),
            ("peak memory, over the file's size", peak / size, MAX_MEMORY_RATIO),
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--no-run", action="store_true", help="do not compile and run with IREE")
    arguments, failed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as folder:
        # All of these first: a child's peak memory starts at that of this process.
        results = [
            optimise(model, Path(folder) / f"{k}.mlir") for k, model in enumerate(arguments.models)
        ]
        for model, (output, heading, figures) in zip(arguments.models, results, strict=True):
            before, left = len(weight_only_work(model)), weight_only_work(output)
            figures.append((f"weight-only ops left, of {before}", len(left), 0))
            if not arguments.no_run:
                expected, found = run_with_iree(model), run_with_iree(output)
                error = np.abs(found - expected).max() / np.abs(expected).max()
                figures.append(("largest error, over the largest output", error, MAX_ERROR))
            print(heading, *(f"\n  stays: {op}" for op in left))
            for name, figure, limit in figures:
                met = figure <= limit
                failed |= not met
                print(f"  {name:40} {figure:9.3g}  limit {limit:<7g} {'ok' if met else 'FAILED'}")
    sys.exit(failed)


if __name__ == "__main__":
    main()
