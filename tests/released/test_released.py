"""What a release pickled or saved opens whole, and behaves as it did then."""

import json
import pickle
from pathlib import Path

import pytest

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
