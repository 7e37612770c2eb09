"""Reading pictures as a viewer would: from the rendered SVG."""

import xml.etree.ElementTree as ET
from typing import NamedTuple

import pytest

from autograd_lite import Value

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = [
    "a{b|c",
    "<b>",
    "</script><script>document.title='run'</script>",
    "\"double\" and 'single'",
    "\\N \\G \\n \\l \\\\ end\\",
    "&amp; &#65; &",
    "αβγ ∂E/∂w",
    "x[0]]> --> $figure %s {}",
    "charset=latin1",
]


class Shape(NamedTuple):
    name: str
    lines: list[str]
    look: dict[str, str]


class Seen:
    """The cards, arrows and boxes of a picture."""

    def __init__(self, picture):
        root = ET.fromstring(picture.pipe("svg"))
        self.lines = _lines(root)
        self.text = "\n".join(self.lines)
        self.cards, self.arrows, self.boxes = (
            [_shape(g) for g in root.iter(f"{SVG}g") if kind in g.get("class", "").split()]
            for kind in ("node", "edge", "cluster")
        )

    def card(self, line):
        (found,) = [card for card in self.cards if line in card.lines]
        return found

    def between(self, source, target):
        name = f"{self.card(source).name}->{self.card(target).name}"
        return [arrow for arrow in self.arrows if arrow.name == name]


def _lines(element):
    return [(t.text or "").replace("\xa0", " ").strip() for t in element.iter(f"{SVG}text")]


def _shape(group):
    outline = next((e for e in group.iter() if "stroke" in e.attrib), group)
    return Shape(group.findtext(f"{SVG}title"), _lines(group), outline.attrib | {"": outline.tag})


@pytest.fixture
def seen():
    return Seen


@pytest.fixture(params=AWKWARD)
def awkward(request):
    return request.param


@pytest.fixture
def product():
    """L = (a - b) * a at a = 2, b = 5: dL/da = 2a - b = -1 and dL/db = -a = -2."""
    a, b = Value(2.0, label="a"), Value(5.0, label="b")
    d = a - b
    loss = d * a
    d.label, loss.label = "d", "L"
    return a, b, loss
