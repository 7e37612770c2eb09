"""Joining and splitting."""

import numpy as np

from tests.ops.record import Record


def joining(function, *shapes, **options):
    return Record(function, *shapes, call=lambda *parts, **k: function(parts, **k), **options)


def splitting(function, shape, sections, **options):
    return Record(function, shape, call=lambda x: function(x, sections, **options))


RECORDS = [
    joining(np.stack, shapes=[[(2, 3), (2, 3)], [(), ()]], variants=[{"axis": -1}]),
    joining(np.concatenate, (1, 2), (0, 2), (2, 2), variants=[{"axis": -2}, {"axis": None}]),
    joining(np.hstack, shapes=[[(), (2,)], [(2, 1), (2, 2)]]),
    joining(np.vstack, (3,), (2, 3)),
    joining(np.dstack, (2,), (1, 2)),
    joining(np.column_stack, (2,), (2, 2)),
    Record(np.append, (2, 2), (2, 1), variants=[{}, {"axis": -1}]),
    Record(np.block, (2, 2), (2, 1), (3,), call=lambda a, b, c: np.block([[a, b], [c]])),
    splitting(np.split, (2, 4), [1, 1, -1], axis=-1),
    splitting(np.array_split, (5,), 3),
    splitting(np.hsplit, (2, 2), 2),
    splitting(np.vsplit, (3, 2), [1]),
    splitting(np.dsplit, (1, 2, 2), 2),
]
if hasattr(np, "unstack"):
    RECORDS.append(Record(np.unstack, (2, 3), variants=[{"axis": -1}]))
