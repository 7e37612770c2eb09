"""Saving and loading: one .npz file of plain arrays and a JSON header, with nothing pickled."""

from __future__ import annotations

import copy
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from .data import Scaling
from .layers.convolution import Conv2D, Pool2D
from .layers.dense import Dense
from .likelihoods import Loss
from .loss_functions import Huber
from .mixtures import Mixture
from .models import Model, require_model
from .networks import MLP, Network

VERSION = 3
Header = dict[str, Any]
Arrays = dict[str, np.ndarray]
PathLike = str | os.PathLike[str]

_LAYERS = {kind.__name__: kind for kind in (Dense, Conv2D, Pool2D)}
_LOSSES = {kind.__name__: kind for kind in (Huber, Mixture)}
_LOADERS = {"model": "nn.load", "posterior": "bayes.load"}
_SCALINGS = ("input_scaling", "output_scaling")
_CUSTOM = "<function>"


def save(model: Model, path: PathLike) -> None:
    """Write a model to `path`. An existing file is replaced only if the whole write succeeds.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ag.nn.save(ag.nn.MLP([2, 3, 1]), f"{folder}/net.npz")
    ...     ag.nn.load(f"{folder}/net.npz").sizes
    [2, 3, 1]
    """
    require_model(model)
    write_archive(path, "model", *pack_model(model))


def load(path: PathLike, *, like: Model | None = None) -> Model:
    """Read a model that `nn.save` wrote.

    Functions are never saved. So an `nn.Model`, or a network with an activation or a loss of your
    own, needs `like`: a model built the same way. It is left unchanged.

    >>> import tempfile
    >>> line = ag.nn.Model(lambda x, w: w[0] * x, [3.0])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ag.nn.save(line, f"{folder}/line.npz")
    ...     ag.nn.load(f"{folder}/line.npz", like=line).weights
    array([3.])
    """
    return unpack_model(path, *read_archive(path, "model"), like)


def write_archive(path: PathLike, kind: str, header: Header, arrays: Arrays) -> None:
    """Write atomically, at exactly `path`. `kind` says what the file holds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: its folder does not exist. Create it.")
    text = json.dumps({"library": "autograd_lite", "kind": kind, "version": VERSION} | header)
    contents: dict[str, Any] = {"header": np.array(text)} | arrays
    if any(np.asarray(array).dtype.hasobject for array in contents.values()):
        raise TypeError("Only arrays of numbers can be saved, because nothing is ever pickled.")
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(draft, "xb") as file:
            np.savez(file, **contents)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read_archive(path: PathLike, kind: str) -> tuple[Header, Arrays]:
    """The header and arrays of a file of this kind, or a ValueError that says what is wrong."""
    with open(path, "rb") as file, damage_reported(path):
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(str(arrays.pop("header")))
        if header["library"] != "autograd_lite":
            raise ValueError("another library's header")
        found, newer = str(header["kind"]), header["version"] > VERSION
    if newer:
        raise ValueError(
            f"{path} has format version {header['version']}, which is newer than the version "
            f"{VERSION} that this release reads. Upgrade autograd_lite."
        )
    if found != kind:
        loader = _LOADERS.get(found, "a newer release")
        raise ValueError(f"{path} holds a {found}, not a {kind}. Open it with {loader}.")
    return {"classes": None} | header, arrays  # version 1 had no classes


@contextmanager
def damage_reported(path: PathLike) -> Iterator[None]:
    """Turn any failure to interpret a file into one clear error."""
    unreadable = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
    try:
        yield
    except (*unreadable, ValueError, LookupError, TypeError, AttributeError) as cause:
        raise ValueError(
            f"{path} is truncated or damaged, or is not a file that autograd_lite saved "
            f"({type(cause).__name__}: {cause}). Save it again, or restore it from a copy."
        ) from cause


def pack_model(model: Model) -> tuple[Header, Arrays]:
    """A model as a header and arrays, to which a larger file can add its own."""
    structure, arrays = _structure(model)
    arrays["weights"] = model.weights
    if not np.isfinite(arrays["weights"]).all():
        raise ValueError("The weights hold a NaN or an infinity, so nothing was saved. Fit again.")
    for name in _SCALINGS:
        if getattr(model, name) is not None:
            arrays[name] = np.stack(np.broadcast_arrays(*getattr(model, name)))
    if model.fixed:
        arrays["fixed"] = model._layout.values[~model._layout.free]
    if model.bounds:
        arrays["bounds"] = np.stack([model._layout.lower, model._layout.upper])
    classes = None if model.classes is None else list(map(str, model.classes))
    header = {"model": structure, "mlp": isinstance(model, MLP), "columns": model.columns}
    return header | {"classes": classes}, arrays


def unpack_model(path: PathLike, header: Header, arrays: Arrays, like: Model | None) -> Model:
    """The inverse of `pack_model`. `path` is for messages."""
    with damage_reported(path):
        structure = dict(header["model"])
    if like is not None:
        _require_alike(path, structure, arrays, like)
    elif "layers" not in structure or _CUSTOM in json.dumps(structure):
        raise ValueError(
            f"The model in {path} uses a function of yours, and functions are never saved. "
            "Build the model again and pass it: load(path, like=model)."
        )
    with damage_reported(path):
        model = _rebuilt(structure, arrays, header["mlp"]) if like is None else copy.deepcopy(like)
        if not isinstance(model, Network):
            _restore_layout(model, arrays)
        model.weights = arrays["weights"]
        model.classes = None if header["classes"] is None else np.array(header["classes"], str)
        model.zero_grad()
        model.columns = None if header["columns"] is None else tuple(header["columns"])
        for name in _SCALINGS:
            setattr(model, name, Scaling(*arrays[name]) if name in arrays else None)
    return model


def _restore_layout(model: Model, arrays: Arrays) -> None:
    """Give a parametric model the bounds and the fixed values with which it was saved."""
    layout = model._layout
    values, limits = layout.values.copy(), np.empty((2, layout.free.size))
    values[~layout.free] = arrays["fixed"] if model.fixed else ()
    limits[:] = arrays.get("bounds", [[-np.inf], [np.inf]])
    model._layout = replace(layout, values=values, lower=limits[0], upper=limits[1])


def _structure(model: Model) -> tuple[Header, Arrays]:
    """What two models must share for one to take the other's weights, and the masks."""
    structure: Header = {"size": model.size, "output": model.output, "loss": model.loss}
    if isinstance(model.loss, Huber | Mixture) and type(model.loss) in _LOSSES.values():
        structure["loss"] = [type(model.loss).__name__, asdict(model.loss)]
    if not isinstance(model, Network) and (model._takes_keywords or model.fixed):
        structure |= {"parameters": model._layout.labels.tolist(), "fixed": model.fixed}
    masks = {}
    if isinstance(model, Network):
        structure |= {"input_shape": model.input_shape, "layers": []}
        for i, layer in enumerate(model.layers):
            options = layer._options()
            options.pop("mask", None)
            if layer.mask is not None:
                masks[f"mask_{i}"] = layer.mask
            structure["layers"].append([type(layer).__name__, options])
    return json.loads(json.dumps(structure, default=lambda function: _CUSTOM)), masks


def _require_alike(path: PathLike, structure: Header, arrays: Arrays, like: Model) -> None:
    require_model(like)
    theirs, masks = _structure(like)
    for key in structure | theirs:
        if structure.get(key) != theirs.get(key):
            raise ValueError(
                f"`like` must be built as the model in {path} was, but that has {key} "
                f"{structure.get(key)} and `like` has {theirs.get(key)}."
            )
    if not all(np.array_equal(mask, arrays.get(name, ())) for name, mask in masks.items()):
        raise ValueError(f"`like` must have the same masks as the model in {path}, but has others.")


def _rebuilt(structure: Header, arrays: Arrays, is_mlp: bool) -> Network:
    layers = []
    for i, (kind, options) in enumerate(structure["layers"]):
        mask: Header = {"mask": arrays[f"mask_{i}"]} if f"mask_{i}" in arrays else {}
        layers.append(_LAYERS[kind](**options, **mask))
    net = object.__new__(MLP if is_mlp else Network)  # an MLP is a Network with a shorter call
    named = structure["loss"]
    loss: Loss = named if isinstance(named, str) else _LOSSES[named[0]](**named[1])
    Network.__init__(net, structure["input_shape"], layers, output=structure["output"], loss=loss)
    return net
