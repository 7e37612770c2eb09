"""A complex array with the labels of a Series or a data frame. foreign/ supplies its behaviour."""

from __future__ import annotations

from operator import attrgetter

from ...core.support.registry import implements
from ..foreign.dispatch import act_as_foreign
from ..foreign.wrappers import ForeignLink, ForeignTensor
from .pairs import ComplexArray


class LabelledComplex(ComplexArray):
    """The complex form of a ForeignTensor. Its parts have no labels, as `np.real` gives none."""

    __slots__ = ("_link",)

    def __init__(self, link: ForeignLink) -> None:
        self._link = link

    __class__ = vars(ForeignTensor)["__class__"]
    real = property(attrgetter("_link.node.real"))
    imag = property(attrgetter("_link.node.imag"))


LabelledComplex.__name__ = "complex Series or data frame"  # as messages show it
implements(ForeignLink)(LabelledComplex)
act_as_foreign(LabelledComplex, set(dir(ComplexArray)) - {"real", "imag", "data"})
