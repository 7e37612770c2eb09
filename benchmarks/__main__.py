"""Build the package, run every benchmark on it, and rewrite the tables in docs/performance.md."""

import argparse
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from .harness import ROOT, Row, build_into, in_own_process, rows_of, show

PAGE = ROOT / "docs" / "performance.md"
TABLES = {
    "eager": ["eager_scalars", "eager_arrays"],
    "families": ["families"],
    "tensors": ["tensors", "curvature"],
    "scalars": ["compiled_scalars"],
    "arrays": ["small_arrays", "minibatch"],
    "large": ["large"],
    "transforms": ["sparse", "mapped", "solvers"],
    "gradients": ["backpropagation"],
    "growth": ["growth", "pictures"],
    "fits": ["fits"],
    "packages": ["packages"],
    "digits": ["digits"],
    "coverage": ["coverage"],
    "learning": ["calibration", "classifiers", "relevance"],
    "reference": ["nist", "yacht"],
}
PACKAGES = ["numpy", "numba", "llvmlite", "micrograd", "casadi", "torch", "jax", "scikit-learn"]


def table(rows: list[Row]) -> str:
    return "\n".join(
        ["| Work | Result |", "|---|---|", *(f"| {x.work} | {x.result} |" for x in rows)]
    )


def write(name: str, text: str) -> None:
    """Replace what stands between the page's two markers of this name."""
    marker = f"<!-- {name} -->"
    before, _, after = PAGE.read_text(encoding="utf-8").split(marker)
    PAGE.write_text(f"{before}{marker}\n\n{text}\n\n{marker}{after}", encoding="utf-8")


def measure(names: list[str], reference: Path | None) -> None:
    for name in names:
        arguments = [reference] if name == "reference" else []
        if None in arguments:
            print("Without --reference, the NIST and yacht table stays as it is.")
            continue
        rows = [
            row for module in TABLES[name] for row in in_own_process(rows_of, module, *arguments)
        ]
        show(rows)
        write(name, table(rows))
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    write(
        "versions", f"Python {platform.python_version()} on {platform.machine()}, with {packages}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--reference", type=Path, help="the folder with nist.json and yacht.npz")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, help="tables to run")
    parser.add_argument("--package", type=Path, help="a folder that holds the package to measure")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.path.insert(0, str(options.package or build_into(folder)))
        measure(options.only, options.reference)


if __name__ == "__main__":
    main()
