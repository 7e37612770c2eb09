"""docs/operations.md comes from the registry. `python -m tests.ops.test_table` rewrites it."""

import re
from collections import defaultdict
from pathlib import Path

from autograd_lite.core.support.registry import FUNCTIONS, display_name
from tests.ops.record import all_records

PAGE = Path(__file__).parents[2] / "docs" / "operations.md"
INTRODUCTION = """\
# Operations

These NumPy and SciPy functions take nodes, with their usual arguments. Each works to
any order, in Jacobians and compiled. Aliases (`np.abs`, `scipy.special.digamma`), operators, every
form of indexing and the matching methods work too. [Sharp edges](sharp-edges.md) has the
conventions at kinks. `math`, and all of SciPy but its ufuncs, need [another import](scipy.md).

[Complex numbers](scipy.md#complex-numbers) may arise on the way. Any other function raises on a
node. Give it a derivative with
[`ag.primitive`](guide.md#your-own-operations).

This table is generated from the registry of operations.

| Family | Functions of `np` |
|---|---|
"""
SCIPY = "special stats linalg integrate optimize spatial.distance signal interpolate sparse"
FAMILIES = {
    "Arithmetic and rounding": "arithmetic rounding",
    "Exponential and trigonometric": "elementwise trigonometric activations",
    "Piecewise": "piecewise",
    "Reductions and statistics": "reductions statistics sorting complex",
    "Running sums and differences": "cumulative differences",
    "Ufunc methods": "ufunc_methods",
    "Shapes": "shapes joining padding",
    "Picking elements": "indexing gathering choosing",
    "Making arrays with `like=`, and writing into them": "writes",
    "Products": "products einsum",
    "Sequences and polynomials": "sequences polynomials",
    "`np.linalg`": "linalg",
    "`np.fft`": "",
    "`np.emath`": "",
    "Queries, which give plain results": "queries",
    "`math`": "",
    **{f"`scipy.{name}`": "" for name in [*SCIPY.split(), "sparse.linalg", "fft"]},
}


def names_by_family():
    family_of = {stem: family for family, stems in FAMILIES.items() for stem in stems.split()}
    found = defaultdict(set)
    for title, record in all_records().items():
        for name in (display_name(key) for key in record.covers if key in FUNCTIONS):
            name = re.sub(r"lib\._?scimath(_impl)?", "emath", name)
            home = re.match(r"(np\.linalg|np\.fft|np\.emath|scipy\..*(?=\.)|math|np)\.(.*)", name)
            if home:
                family = family_of[title.split("/")[0]] if home[1] == "np" else f"`{home[1]}`"
                found[family].add(home[2])
    return found


def test_the_table_has_every_function():
    rows = {line.split(" | ")[0][2:]: line for line in PAGE.read_text("utf-8").splitlines()}
    for family, names in names_by_family().items():
        assert names <= set(re.findall("`(.*?)`", rows[family])), __doc__


if __name__ == "__main__":
    found = names_by_family()
    rows = [
        f"| {x} | {' '.join(f'`{name}`' for name in sorted(found[x]))} |\n"
        for x in FAMILIES
        if found[x]
    ]
    PAGE.write_text(INTRODUCTION + "".join(rows), "utf-8")
