"""docs/operations.md comes from the registry. `python -m tests.ops.test_table` rewrites it."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
from autograd_lite.core.support.reading import data_of
from autograd_lite.core.support.registry import FUNCTIONS, display_name, load_all
from tests.ops.record import all_records

PAGE = Path(__file__).parents[2] / "docs" / "operations.md"
INTRODUCTION = """\
# Operations

This page lists the NumPy, SciPy and `math` functions that accept a `Value` or a `Tensor`. You can
differentiate them more than once, and use them in Jacobians and in compiled code. Operators,
indexing, array methods (`x.sum()`) and aliases (`np.abs`, `scipy.special.digamma`) work too.

- For `math`, and for all of SciPy except the ufuncs in `scipy.special`,
  [import this package's version](scipy.md) of the module. A few NumPy functions need that too,
  such as `np.array` and `np.isscalar`.
- Each elementwise NumPy ufunc below also has `.outer` if it takes two arguments, and `.at` if it
  returns one result, as in `np.subtract.outer(x, y)` and `np.add.at(x, indices, y)`.
- Intermediate results may be [complex](scipy.md#complex-numbers).
- [Sharp edges](sharp-edges.md) says what you get where a derivative does not exist.
- Any other function raises an error when it gets a node. You can give it a derivative with
  [`ag.primitive`](guide.md#your-own-operations).

| Topic or module | Functions (of `np`, unless the row names a module) |
|---|---|
"""
SCIPY = "special stats linalg integrate optimize spatial.distance signal interpolate sparse"
# For each row: the files of records/ that it lists, and the functions that it takes from others.
ROWS = {
    "Arithmetic and rounding": ("arithmetic rounding", ""),
    "Exponential, trigonometric and special": ("elementwise trigonometric activations", "i0"),
    "Parts of complex numbers": ("", "angle conjugate imag real real_if_close"),
    "Piecewise": ("piecewise", "heaviside piecewise sign"),
    "Reductions": ("reductions ufunc_methods", "add.reduceat nanprod prod"),
    "Statistics and histograms": (
        "statistics sorting",
        "histogram histogram2d histogram_bin_edges histogramdd mean nanmean",
    ),
    "Running sums, differences and integrals": (
        "cumulative differences",
        """add.accumulate logaddexp.accumulate logaddexp2.accumulate maximum.accumulate
        minimum.accumulate multiply.accumulate""",
    ),
    "Sorting and sets": (
        "",
        """argpartition argsort isin lexsort partition sort sort_complex union1d unique unique_all
        unique_counts unique_inverse unique_values""",
    ),
    "Making arrays ([some need `like=`](writes.md))": (
        "",
        """arange array asanyarray asarray asarray_chkfinite ascontiguousarray asfortranarray astype
        copy empty empty_like eye full full_like geomspace identity linspace logspace meshgrid ones
        ones_like tri zeros zeros_like""",
    ),
    "Writing into arrays": ("writes", ""),
    "Shapes and axes": ("shapes", ""),
    "Joining, splitting and padding": ("joining padding", "delete insert trim_zeros"),
    "Flipping and repeating": ("", "flip fliplr flipud repeat resize roll rot90 tile"),
    "Picking elements": ("indexing gathering", "choose extract"),
    "Diagonals and triangles": ("", "diag diagflat diagonal trace tril triu"),
    "Applying a function along axes": ("", "apply_along_axis apply_over_axes"),
    "Products": ("products einsum", "einsum_path"),
    "Convolution and interpolation": ("sequences", ""),
    "Polynomials": ("polynomials", "polyval vander"),
    "Comparisons, logic and integers (no gradient)": ("queries", ""),
    "Searching and indices (no gradient)": (
        "",
        """argmax argmin argwhere count_nonzero diag_indices_from digitize flatnonzero ix_ nanargmax
        nanargmin nonzero ravel_multi_index searchsorted tril_indices_from triu_indices_from
        unravel_index""",
    ),
    "Asking about shape and type": (
        "",
        """can_cast common_type iscomplexobj isfortran isrealobj isscalar iterable ndim result_type
        shape size""",
    ),
}
MODULES = [
    *("np.linalg", "np.fft", "np.emath", "math"),
    *(f"scipy.{name}" for name in [*SCIPY.split(), "sparse.linalg", "fft"]),
]
UFUNCS = [key for key in load_all() if isinstance(key, np.ufunc) and key.signature is None]


def names_by_row():
    of_file = {stem: row for row, (stems, _) in ROWS.items() for stem in stems.split()}
    of_name = {name: row for row, (_, names) in ROWS.items() for name in names.split()}
    found = defaultdict(set)
    for title, record in all_records().items():
        for key in record.covers:
            if key not in FUNCTIONS or (isinstance(key, str) and key.endswith((".at", ".outer"))):
                continue
            path = re.sub(r"lib\._?scimath(_impl)?", "emath", display_name(key))
            home = re.match(r"(np\.linalg|np\.fft|np\.emath|scipy\..*(?=\.)|math|np)\.(.*)", path)
            if home and home[1] == "np":
                row = of_name.get(home[2]) or of_file.get(title.split("/")[0])
                assert row, f"Give {path} a place in ROWS."
                found[row].add(home[2])
            elif home:
                found[f"`{home[1]}`"].add(home[2])
    return found


def test_the_table_has_every_function():
    page = PAGE.read_text("utf-8")
    assert page.startswith(INTRODUCTION), __doc__
    rows = {line.split(" | ")[0][2:]: line for line in page.splitlines()}
    for row, names in names_by_row().items():
        assert names <= set(re.findall("`(.*?)`", rows[row])), __doc__


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_what_the_page_says_of_outer_and_at(ufunc):
    assert (f"numpy.{ufunc.__name__}.outer" in FUNCTIONS) == (ufunc.nin == 2)
    assert (f"numpy.{ufunc.__name__}.at" in FUNCTIONS) == (ufunc.nout == 1)
    if not any(loop.startswith("d" * ufunc.nin + "->") for loop in ufunc.types):
        return  # it needs integers, which are nodes only in a trace
    x, y = np.array([0.25, 0.5, 0.75]), np.array([0.5, 2.0, 3.0])
    if ufunc.nin == 2:
        found, expected = ufunc.outer(ag.Tensor(x), y), ufunc.outer(x, y)
        for pair in zip(found, expected, strict=True):  # rows, or divmod's two results
            assert_allclose(*map(data_of, pair))
    if ufunc.nout == 1:
        written = ag.Tensor(x).copy()
        for target in (written, x):
            ufunc.at(target, [0, 2, 0], *[y][: ufunc.nin - 1])
        assert_allclose(written.data, x)


if __name__ == "__main__":
    found = names_by_row()
    lines = [
        f"| {row} | {' '.join(f'`{name}`' for name in sorted(found[row]))} |\n"
        for row in [*ROWS, *(f"`{module}`" for module in MODULES)]
    ]
    PAGE.write_text(INTRODUCTION + "".join(lines), "utf-8")
