"""Test records for the drop-in modules, whose expected results are the originals'."""

import pkgutil
from functools import partial

from tests.ops.record import Record


def mirrored(name, *arguments, call=lambda f, *args, **k: f(*args, **k), home="scipy.", **options):
    """The record of `scipy.<name>`. `call` gets the function, ours or SciPy's, before the rest."""
    key = home + name
    ours, theirs = (partial(call, pkgutil.resolve_name(x + key)) for x in ("autograd_lite.", ""))
    return Record(key, *arguments, call=ours, reference=theirs, **options)
