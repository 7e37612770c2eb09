"""Curve fitting against NIST's certified answers: 27 nonlinear problems, two starts each.

The data are the NIST/ITL Statistical Reference Datasets, in `nist.json` in the folder given.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
from scipy.optimize import curve_fit

from autograd_lite import bayes, nn

from .harness import Row, show


def ours(curve, x, y, start):
    model = nn.Model(lambda x, w: curve(w, x), start)
    converged = nn.fit(model, x, y, progress=False).converged
    return model.weights, bayes.laplace(model, x, y, alpha=0).stderr, converged


def scipys(curve, x, y, start):
    try:
        weights, covariance = curve_fit(lambda x, *w: curve(w, x), x, y, start)
    except RuntimeError:
        return np.nan, np.nan, False
    return weights, np.sqrt(np.diag(covariance)), True


def agrees(found, certified, digits):
    return bool(np.all(np.abs(found - np.array(certified)) <= 10.0**-digits * np.abs(certified)))


def score(fitter, problems):
    """The starts that miss the certified digits, and those with a wrong fit called converged."""
    missed, misled = [], []
    for problem in problems:
        curve = eval(problem["model"], {"np": np})  # the file states each curve as a Python lambda
        x, y = np.array(problem["x"]), np.array(problem["y"])
        for start in ("start1", "start2"):
            with warnings.catch_warnings(action="ignore"):
                weights, stderr, converged = fitter(curve, x, y, problem[start])
            name = f"{problem['name']} {start}"
            if not (
                agrees(weights, problem["certified"], 6)
                and agrees(stderr, problem["certified_sd"], 4)
            ):
                missed.append(name)
            if converged and not agrees(weights, problem["certified"], 4):
                misled.append(name)
    return missed, misled


def run(reference: Path) -> list[Row]:
    problems = json.loads((reference / "nist.json").read_text())
    total = 2 * len(problems)
    missed, misled = score(ours, problems)
    peer_missed, peer_misled = score(scipys, problems)
    which = f"; missed {', '.join(missed)}" if missed else ""
    return [
        Row(
            "NIST: 6 digits in the parameters and 4 in their standard errors",
            f"{total - len(missed)} of {total} (curve_fit {total - len(peer_missed)}){which}",
            "53",
            total - len(missed) >= 53,
        ),
        Row(
            "NIST: fits called converged with fewer than 4 right digits",
            f"{len(misled)} (curve_fit {len(peer_misled)})",
            "0",
            not misled,
        ),
    ]


if __name__ == "__main__":
    show(run(Path(sys.argv[1])))
