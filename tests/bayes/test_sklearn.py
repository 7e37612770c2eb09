import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from autograd_lite.sklearn import BayesianMLPClassifier, BayesianMLPRegressor

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(rng.uniform(-1, 1, (90, 2)), columns=["dust", "angle"])


@pytest.mark.parametrize("kind", [BayesianMLPRegressor, BayesianMLPClassifier])
def test_scikit_learns_own_checks(kind):
    with pytest.warns(UserWarning):  # several of its data sets are pure noise
        check_estimator(kind(hidden_layer_sizes=()))  # which is quick


def test_a_regressor_gives_error_bars_and_names_its_inputs():
    y = np.sin(3 * FRAME.angle) + rng.normal(0, 0.1, 90)
    model = BayesianMLPRegressor((4,), prior="ard", random_state=0).fit(FRAME, y)
    mean, std = model.predict(FRAME, return_std=True)
    assert np.std(mean - np.sin(3 * FRAME.angle)) < 0.05 and 0.08 < np.median(std) < 0.14
    assert list(model.posterior_.relevance) == ["angle", "dust"]
    with pytest.raises(ValueError, match="prior"):
        model.set_params(prior="flat").fit(FRAME[["dust"]], y)
    assert np.array_equal(model.predict(FRAME), mean)


def test_a_classifier_of_text_labels_in_a_pipeline_with_two_jobs():
    labels = pd.cut(FRAME.angle, [-1, -0.3, 0.3, 1], labels=["left", "ahead", "right"]).astype(str)
    pipeline = make_pipeline(StandardScaler(), BayesianMLPClassifier(2, random_state=0))
    assert cross_val_score(pipeline, FRAME, labels, cv=2, n_jobs=2).mean() > 0.85


def test_without_scikit_learn_the_error_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import autograd_lite.sklearn"
    assert (
        "[sklearn]"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
