import graphviz
import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Tensor, Value


def rgb(card):
    return tuple(bytes.fromhex(card.look["fill"][1:]))


def test_cards_show_label_operation_value_and_gradient(seen, product):
    loss = product[-1]
    assert isinstance(ag.draw(loss), graphviz.Digraph)
    assert seen(ag.draw(loss)).card("a").lines == ["a", "2"]
    loss.backward()
    picture = seen(ag.draw(loss))
    assert picture.card("a").lines == ["a", "2", "grad -1"]
    assert picture.card("d").lines == ["\N{MINUS SIGN}", "d", "-3", "grad 2"]


def test_leaves_constants_and_results_look_different(seen):
    middle = Value(2.0, label="leaf") * 7
    result = middle.tanh()
    middle.label, result.label = "middle", "result"
    picture = seen(ag.draw(result))
    looks = [picture.card(name).look for name in ("leaf", "7", "middle", "result")]
    assert len({(look[""], look["fill"], look["stroke"]) for look in looks}) == 4


def test_colour_gives_the_sign_and_size_of_the_gradient(seen):
    a, b, c = (Value(1.0, label=name) for name in "abc")
    y = 5 * a + 0.5 * b - 5 * c
    y.backward()
    big, small, negative = (rgb(seen(ag.draw(y)).card(name)) for name in "abc")
    assert big[0] > big[2] and small[0] > small[2] and negative[0] < negative[2]
    assert sum(big) < sum(small)


def test_arrows_give_operand_order_and_local_derivatives(seen):
    a, b = Value(3.0, label="a"), Value(2.0, label="b")
    picture = seen(ag.draw(a / b, partials=True))
    assert picture.between("a", "÷")[0].lines == ["numerator", "\N{MULTIPLICATION SIGN} 0.5"]
    assert picture.between("b", "÷")[0].lines == ["denominator", "\N{MULTIPLICATION SIGN} -0.75"]
    twice = seen(ag.draw(a**a, partials=True)).between("a", "**")
    assert [float(arrow.lines[1][2:]) for arrow in twice] == pytest.approx([27, 29.66])


def test_a_folded_sum_has_local_derivatives_too(seen):
    a, b = Value(3.0, label="a"), Value(2.0, label="b")
    picture = seen(ag.draw(a * b + a * a + b, fold_sums=True, partials=True))
    assert picture.card("Σ").lines == ["Σ", "2 products + 1 term", "17"]
    assert [picture.between(x, "Σ")[0].lines[0][2:] for x in "ab"] == ["8", "4"]


def test_tensors_show_their_shape_and_range(seen):
    W = Tensor(np.arange(12.0).reshape(3, 4), label="W")
    y = np.sum((np.ones((2, 3)) @ W)[:, 1::2], axis=0)
    y.backward(np.ones(2))
    picture = seen(ag.draw(y, partials=True))
    assert picture.card("W").lines == ["W", "shape (3, 4)", "0 … 11", "grad 0 … 2"]
    assert picture.card("sum").lines[:4] == ["sum", "axis 0", "shape (2,)", "[30, 42]"]
    assert picture.card("all 1").lines == ["shape (2, 3)", "all 1"]
    assert picture.card("[:, 1::2]")


def test_empty_and_infinite_numbers(seen):
    y = Tensor(np.zeros((0, 3))).sum() + Value(0.0).log()
    y.backward()
    assert {"empty", "-inf", "grad inf"} <= set(seen(ag.draw(y, partials=True)).lines)


def test_only_the_first_nan_is_marked(seen):
    assert "log" in seen(ag.draw(Value(-1.0).log().exp() + 1)).card("first NaN").lines
    x = Value(0.0, label="x")
    y = (x * 2).sqrt() ** 2
    y.backward()
    assert "\N{MULTIPLICATION SIGN}" in seen(ag.draw(y)).card("first NaN gradient").lines


def test_several_roots_and_a_derivative_without_aliases(seen):
    x = Value(0.5, label="x")
    y, slope = ag.value_and_grad(np.sin)(x)
    for picture in (ag.draw(y, slope), ag.draw([y, slope]), ag.draw({"y": y, "slope": slope})):
        assert "identity" not in picture.source
        assert seen(picture).between("x", "sin") and seen(picture).between("x", "cos")


def test_scopes_are_boxes_that_collapse(seen):
    x = Value(1.0, label="x")
    for _ in range(2):
        with ag.scope("outer"):
            x = x.sin()
            with ag.scope("inner"):
                x = x.exp().cos()
    assert [box.lines for box in seen(ag.draw(x)).boxes] == [["outer"], ["inner"]]
    for collapse in ("inner", ["inner"], 2):
        picture = seen(ag.draw(x, collapse=collapse))
        assert "4 nodes, 2 outputs" in picture.card("inner").lines and "exp" not in picture.lines
    assert [card.lines[0] for card in seen(ag.draw(x, collapse=1)).cards] == ["x", "outer"]


def test_any_text_shows_literally(seen, awkward):
    operation = ag.primitive(np.exp, lambda g, out, x: g * out, name=awkward)
    with ag.scope(awkward):
        y = operation(Value(1.0, label=awkward))
    assert seen(ag.draw(y)).lines.count(awkward) == 3
    assert seen(ag.draw(y, collapse=1)).lines.count(awkward) == 1


@pytest.mark.parametrize(
    ("label", "lines"),
    [
        ("two\nlines", ["two", "lines"]),
        ("\0\x1b\t\ud800\uffff", [r"\x00\x1b\t\ud800\uffff"]),
        ("x" * 10**6, ["x" * 64, "x" * 64, "x" * 64 + "…"]),
        (7, ["7"]),
        ("\n", ["", ""]),
    ],
    ids=["newline", "control", "long", "number", "blank"],
)
def test_unprintable_and_long_labels(seen, label, lines):
    assert seen(ag.draw(Value(1.0, label=label))).cards[0].lines == [*lines, "1"]


def test_users_operations_are_not_taken_for_ours(seen):
    same = ag.primitive(lambda x, how: 2 * x, lambda g, out, x, how: 2 * g, None, name="identity")
    assert {"identity", "'twice'"} <= set(seen(ag.draw(same(Value(1.0), "twice"))).lines)
    assert "cube" in seen(ag.draw(Value(8.0, (Value(2.0),), "cube"))).lines


def test_drawing_changes_nothing():
    W = Tensor(np.ones((3, 3)))
    y = np.tanh(W).sum()
    y.backward()
    data, grad = W._numbers, W._grad
    ag.draw(y, partials=True)
    assert W._numbers is data and W._grad is grad and not W._exposed
    assert (y.label, y.grad) == ("", 1.0)


@pytest.mark.parametrize(
    ("what", "options", "message"),
    [
        (3.0, {}, "Plain numbers have no graph"),
        (np.ones(3), {}, "ndarray"),
        ([], {}, "at least one"),
        (Value(1.0), {"max_nodes": 0}, "5 or more"),
        (Value(1.0), {"collapse": "layer"}, "names of this graph's scopes"),
        (Value(1.0), {"direction": "up"}, "LR"),
    ],
)
def test_bad_input_is_explained(what, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ag.draw(what, **options)
