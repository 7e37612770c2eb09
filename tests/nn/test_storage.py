import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from autograd_lite import nn

VERSION_1 = Path(__file__).with_name("model_v1.npz")


def test_every_architecture_comes_back(problem, tmp_path):
    model, X, _ = problem(0)
    nn.save(model, tmp_path / "model.npz")
    try:
        back = nn.load(tmp_path / "model.npz")
    except ValueError as refusal:
        assert "function of yours" in str(refusal)
        back = nn.load(tmp_path / "model.npz", like=problem(1)[0])
    assert_array_equal(back.predict(X), model.predict(X))


def test_a_version_1_file_opens():
    """A 2-2-1 network with weights 0.1 to 0.8, one link removed, and standardised data."""
    net = nn.load(VERSION_1)
    x = (np.array([2.0, 7.0]) - [1, 5]) / [1, 3]
    hidden = np.tanh(np.array([[0.1, 0], [0.2, 0.3]]) @ x + [0.4, 0.5])
    assert net.columns == ("a", "b")
    assert_allclose(net.predict([[2, 7]]), [20 + 10 * (hidden @ [0.6, 0.7] + 0.8)])


def test_a_truncated_or_foreign_file_is_named(tmp_path):
    (tmp_path / "cut.npz").write_bytes(VERSION_1.read_bytes()[:300])
    (tmp_path / "text.npz").write_text("weights")
    np.savez(tmp_path / "other.npz", weights=np.ones(3))
    np.savez(tmp_path / "pickled.npz", header=np.array({}, dtype=object))
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=f"{path.name} is truncated or damaged"):
            nn.load(path)


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    with np.load(VERSION_1) as file:
        header = json.loads(str(file["header"])) | {"version": 4}
        np.savez(tmp_path / "new.npz", **{**file, "header": json.dumps(header)})
    with pytest.raises(ValueError, match="Upgrade"):
        nn.load(tmp_path / "new.npz")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model.npz"
    path.write_bytes(b"old")

    def disk_full(file, **arrays):
        file.write(b"half")
        raise OSError("No space left")

    monkeypatch.setattr(np, "savez", disk_full)
    monkeypatch.setattr(np, "savez_compressed", disk_full)
    with pytest.raises(OSError, match="space"):
        nn.save(nn.MLP([1, 1]), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_like_must_have_the_same_architecture():
    with pytest.raises(ValueError, match="`like` must"):
        nn.load(VERSION_1, like=nn.MLP([2, 3, 1]))


def test_a_version_2_file_opens():
    """A logistic regression on the standardised input, whose classes are text."""
    net = nn.load(VERSION_1.with_name("model_v2.npz"))
    x = np.array([-1.0, 0.5]) / np.linspace(-2, 2, 8).std()
    assert list(net.classes) == ["no", "yes"]
    assert_allclose(net.predict([-1.0, 0.5]), 1 / (1 + np.exp(-1.9831609 * x)), rtol=1e-6)
