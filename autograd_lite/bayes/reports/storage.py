"""Saving and loading a posterior. A field that an older format lacks keeps its default."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from ...nn.data import Examples
from ...nn.frames import is_frame
from ...nn.networks import Network
from ...nn.storage import (
    Arrays,
    Header,
    PathLike,
    damage_reported,
    pack_model,
    read_archive,
    unpack_model,
    write_archive,
)
from ..estimate import Estimate
from ..named import Parameters
from ..priors import Groups
from ..residuals.noise import Noise

_ARRAYS = ("alpha", "beta", "precision", "_root", "_flat", "_scale")
_DATA = ("X", "t", "sigma", "weight", "decorrelation")
_IN_HEADER = (
    *("gamma", "log_evidence", "warnings", "_targets", "_student", "_weighted", "_relevance"),
    "temperature",  # from format 2, and the rest from format 3
    *("aic", "reduced_chi_square", "_noise", "_sandwich", "_correlation", "_moderation"),
    "_has_hidden_units",
    "_error",
)


def write_posterior(path: PathLike, post: Estimate) -> None:
    """Write every field."""
    header, arrays = pack_model(post.model)
    header |= {name.lstrip("_"): getattr(post, name) for name in _IN_HEADER}
    held = {name.lstrip("_"): getattr(post, name) for name in _ARRAYS}
    held |= {f"data_{name}": getattr(post._data, name, None) for name in _DATA}
    if is_frame(held["data_X"]):
        frame = held.pop("data_X")
        header["frame"] = frame.columns.tolist()
        header["categorical"] = frame.select_dtypes("category").columns.tolist()
        for i, column in enumerate([frame.index, *(x for _, x in frame.items())]):
            values = column.to_numpy()
            held[f"column_{i}"] = [*map(str, values)] if values.dtype.hasobject else values
    arrays |= {name: np.asarray(array) for name, array in held.items() if array is not None}
    if not isinstance(post.model, Network):
        # By these outputs `load` recognises the function. There are none if it has no inputs, or
        # if it cannot read a column of objects that was saved as text.
        with suppress(Exception):
            arrays["fitted"] = post.model.predict(_saved_inputs(header, arrays))
    if post._groups is not None:
        header["groups"] = post._groups._replace(of_weight=post._groups.of_weight.tolist())
    if isinstance(post.model, Parameters):
        header["shapes"] = post.model._layout.shapes
    write_archive(path, "posterior", header, arrays)


def read_posterior(path: PathLike, like: Any) -> dict[str, Any]:
    """The fields of the posterior in a file."""
    header, arrays = read_archive(path, "posterior")
    if "shapes" in header and not isinstance(like, Parameters):
        like = _parameters(header, like)
    model = unpack_model(path, header, arrays, like)
    with damage_reported(path):
        fields = {name: header[key] for name in _IN_HEADER if (key := name.lstrip("_")) in header}
        size, rank = model.size, arrays["root"].shape[1]
        shapes: dict[str, list[tuple[int, ...]]] = {
            "alpha": [(), (size,)],
            "precision": [(size, size)],
            "_root": [(size, rank)],
            "_flat": [(size, size - rank)],
            "_scale": [(size,)],
        }
        if model.loss == "sum_of_squares" and "shapes" not in header:
            shapes["beta"] = [(), (arrays["beta"].size,)]
        for name, allowed in shapes.items():
            array = arrays[name.lstrip("_")]
            if array.shape not in allowed or not np.isfinite(array).all():
                raise ValueError(f"{name} has the wrong shape, {array.shape}, or is not finite")
            fields[name] = array if array.ndim else float(array)
        if "groups" in header:
            names, index, inputs = header["groups"]
            fields["_groups"] = Groups(names, np.array(index), inputs)
        if header.get("noise"):
            fields["_noise"] = Noise(*header["noise"])
        if "data_t" in arrays:
            arrays["data_X"] = _saved_inputs(header, arrays)
            data: dict[str, Any] = {name: arrays.get(f"data_{name}") for name in _DATA}
            fields["_data"] = Examples(**data)
        fields |= {"model": model, "warnings": tuple(header["warnings"])}
    if "fitted" in arrays:
        saved, found = arrays["fitted"], model.predict(arrays["data_X"])
        if found.shape != saved.shape or not np.all(abs(found - saved) <= 1e-4 * abs(saved).max()):
            raise ValueError(
                f"The model given as `like` does not reproduce the fit in {path}. Pass a model "
                "with the same function as the one that was fitted."
            )
    return {"beta": None} | fields


def _saved_inputs(header: Header, arrays: Arrays) -> Any:
    if "frame" not in header:
        return arrays["data_X"]
    from pandas import DataFrame

    columns = {x: arrays[f"column_{i}"] for i, x in enumerate(header["frame"], 1)}
    frame = DataFrame(columns, arrays["column_0"])
    return frame.astype(dict.fromkeys(header["categorical"], "category"))


def _parameters(header: Header, nll: Any) -> Parameters:
    start = {name: np.zeros(shape) for name, shape in header["shapes"].items()}
    return Parameters(nll, start, None, {x.partition("[")[0] for x in header["model"]["fixed"]})
