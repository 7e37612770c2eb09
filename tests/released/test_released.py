"""What a release pickled or saved opens whole, and behaves as it did then."""

import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import bayes, nn
from tests.released import specimens

SEEN = {
    record.with_name(name): seen
    for record in sorted(Path(__file__).parent.glob("*/seen.json"))
    for name, seen in json.loads(record.read_text(encoding="utf-8")).items()
}
LIKE = {
    "mlp_own_activation": nn.MLP([2, 2, 1], activation=specimens.swish),
    "posterior_flat": nn.Model(specimens.redundant, [0, 0]),
} | dict.fromkeys(["law", "posterior_law", "posterior_sigma"], nn.Model(specimens.decay, [0, 0]))


def for_files(suffix):
    paths = [path for path in SEEN if path.suffix == suffix]
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


def assert_same(found, expected, where="it"):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), where
        for name in expected:
            assert_same(found[name], expected[name], f"{where}.{name}")
    elif isinstance(expected, list):
        for i, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{where}[{i}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True), where
    else:
        assert found == expected, where


def opened(path):
    if path.suffix == ".pickle":
        return pickle.loads(path.read_bytes())
    load = bayes.load if path.stem.startswith("posterior") else nn.load
    return load(path, like=LIKE.get(path.stem))


@for_files(".pickle")
def test_a_pickle_opens_whole_and_pickles_again(path):
    for thing in (opened(path), pickle.loads(pickle.dumps(opened(path)))):
        assert_same(specimens.plain(specimens.observe(thing)), SEEN[path])


@for_files(".npz")
def test_a_saved_file_opens_whole_and_saves_again(path, tmp_path):
    thing, again = opened(path), tmp_path / path.name
    thing.save(again) if isinstance(thing, bayes.Posterior) else nn.save(thing, again)
    for found in (thing, opened(again)):
        assert_same(specimens.plain(specimens.observe(found)), SEEN[path])


@pytest.mark.parametrize(
    "path", [p for p in SEEN if p.stem in ("mlp", "law")], ids=lambda p: p.name
)
def test_an_old_model_can_be_fitted(path):
    model = opened(path)
    data = (specimens.TIME, specimens.DECAYED) if path.stem == "law" else (specimens.X, specimens.T)
    assert nn.fit(model, *data, weight_decay=0.01).converged
    assert bayes.fit(model, *data).beta ** -0.5 < 0.2


PUBLIC = {"", ".nn", ".nn.scalar", ".bayes", ".viz", ".testing", ".sklearn", ".stored"}


def modules_named_by(thing):
    found = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            found.add((module, name))
            return super().find_class(module, name)

    Listing(io.BytesIO(pickle.dumps(thing))).load()
    return {
        (module, name)
        for module, name in found
        if module.startswith("autograd_lite") and module[len("autograd_lite") :] not in PUBLIC
    }


def test_a_new_pickle_names_no_file():
    X, T = specimens.X, specimens.T
    classes = bayes.fit(nn.MLP([2, 1], output="sigmoid"), X, T > 0)
    counts = bayes.fit(nn.MLP([2, 1], output="exp"), X, np.arange(24) % 3)
    mixture, robust = nn.MLP([2, 6], loss=nn.Mixture(2)), nn.MLP([2, 1], loss=nn.Huber(1.0))
    transforms = ag.value_and_grad, ag.jacobian, ag.hessian, ag.hvp, ag.vmap, ag.checkpoint
    things = [
        *map(opened, SEEN),
        *(classes, classes.predict(X), counts, counts.predict(X), mixture, mixture.distribution(X)),
        *(robust, nn.fit(robust, X, T)),
        *(transform(specimens.bowl) for transform in transforms),
        ag.jacobian(specimens.bowl, sparse=True),
        ag.primitive(specimens.swish, specimens.decay),
    ]
    assert not modules_named_by(things)


def test_a_pickle_opens_in_a_process_that_has_imported_nothing():
    code = "import pickle, sys; pickle.loads(open(sys.argv[1], 'rb').read())"
    for name in ("format-1/fit_result", "format-2/steps", "format-2/entry_points"):
        path = Path(__file__).parent / f"{name}.pickle"
        subprocess.run([sys.executable, "-c", code, path], check=True)
