"""Whether prior="ard" costs anything where most inputs matter, and gains where half do not."""

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split

from autograd_lite import bayes, nn

from .harness import Row, show

SEEDS = 5


def errors(prior, X, X_test, t, t_test):
    """The held-out RMSE from each seed's starting weights."""
    nets = [nn.MLP([X.shape[1], 10, 1], seed=seed) for seed in range(SEEDS)]
    means = [bayes.fit(net, X, t, prior=prior).predict(X_test).mean for net in nets]
    return np.sqrt(np.mean((means - t_test) ** 2, axis=1))


def run() -> list[Row]:
    friedman = datasets.make_friedman1(1150, noise=1.0, random_state=0)
    splits = {
        "diabetes": train_test_split(*datasets.load_diabetes(return_X_y=True), random_state=0),
        "Friedman 1": train_test_split(*friedman, train_size=150, random_state=0),
    }
    rows = []
    for name, split in splits.items():
        ard, usual = errors("ard", *split), errors("layer", *split)
        result = (
            f"{ard.min():.3g} to {ard.max():.3g} "
            f"(default prior {usual.min():.3g} to {usual.max():.3g})"
        )
        met = ard.mean() <= 1.01 * usual.mean() and ard.max() <= 1.01 * usual.max()
        rows.append(Row(f'RMSE with `prior="ard"`, five seeds: {name}', result, "no worse", met))
    return rows


if __name__ == "__main__":
    show(run())
