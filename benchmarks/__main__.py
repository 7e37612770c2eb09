"""Run every benchmark, and rewrite the tables in docs/performance.md."""

import argparse
import platform
from importlib.metadata import version
from pathlib import Path

from .harness import Row, in_own_process, rows_of, show

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
TABLES = {
    "scalars": ["eager_scalars", "compiled_scalars"],
    "tensors": ["tensors", "curvature"],
    "gradients": ["backpropagation"],
    "growth": ["growth", "pictures"],
    "learning": ["digits", "calibration"],
    "reference": ["nist", "yacht"],
}
PACKAGES = ["numpy", "numba", "micrograd", "casadi", "torch", "jax"]


def table(rows: list[Row]) -> str:
    lines = ["| Work | Result | Target |", "|---|---|---|"]
    for row in rows:
        verdict = "" if row.met is None else ": met" if row.met else ": **missed**"
        lines.append(f"| {row.work} | {row.result} | {row.target}{verdict} |")
    return "\n".join(lines)


def write(name: str, text: str) -> None:
    """Replace what stands between the page's two markers of this name."""
    marker = f"<!-- {name} -->"
    before, _, after = PAGE.read_text(encoding="utf-8").split(marker)
    PAGE.write_text(f"{before}{marker}\n\n{text}\n\n{marker}{after}", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--reference", type=Path, help="the folder with nist.json and yacht.npz")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, help="tables to run")
    options = parser.parse_args()
    for name in options.only:
        arguments = [options.reference] if name == "reference" else []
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


if __name__ == "__main__":
    main()
