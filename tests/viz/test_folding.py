import random
import re

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Tensor, Value, viz
from autograd_lite.nn.scalar import MLP

SIZE = 3000  # far past the budget, and past Python's limit on recursion


def chain(size=SIZE, scope=lambda i: "", nan_at=None):
    y = Value(0.5, label="x")
    for i in range(size):
        with ag.scope(scope(i)):
            y = (y - 9).log() if i == nan_at else y.sin()
    return y


def network_loss(scoped=True):
    random.seed(0)
    net = MLP(2, [8, 8, 1])

    def unscoped(x):
        for layer in net.layers:
            x = [neuron(x) for neuron in layer.neurons]
        return x[0]

    scores = map(net if scoped else unscoped, ([Value(i), Value(1)] for i in range(10)))
    return sum((1 - y).relu() for y in scores) + 1e-4 * sum(p * p for p in net.parameters())


def tangle(size=SIZE, seed=0):
    rng = random.Random(seed)
    nodes = [Value(rng.random(), label=rng.choice(["", "w"])) for _ in range(5)]
    for _ in range(size):
        a, b = nodes[-rng.randint(1, 3)], rng.choice([*rng.sample(nodes, 3), 0.5])
        with ag.scope(rng.choice("abc")), ag.scope(rng.choice("de")):
            nodes.append(rng.choice([a + b, a * b, a - b, a.tanh()]))
    return nodes[-1]


def scoped_terms():
    terms = []
    for i in range(SIZE):
        with ag.scope(f"example {i}"), ag.scope(chr(0x4E00 + i)):
            terms.append(Value(i, label=chr(0x4E00 + i)).sin())
    return sum(terms)


LARGE = {
    "chain": chain,
    "chain of scopes": lambda: chain(scope="step {}".format),
    "network": network_loss,
    "network without scopes": lambda: network_loss(scoped=False),
    "sum": lambda: sum(Value(i, label=f"w{i}") * i for i in range(SIZE)),
    "stack": lambda: np.stack([Value(i) for i in range(SIZE)] + [1.0] * SIZE).sum(),
    "one operand many times": lambda: np.stack([Value(1.0)] * SIZE).sum(),
    "elements": lambda: sum(Tensor(np.ones(SIZE))),
    "distinct scopes and labels": scoped_terms,
    "tangle": tangle,
}


@pytest.mark.parametrize("kind", LARGE)
def test_large_graphs_keep_to_the_budget(seen, kind):
    root = LARGE[kind]()
    picture = seen(ag.draw(root, partials=True))
    assert len(picture.cards) <= 150 and len(picture.arrows) <= 600 and len(picture.boxes) <= 50
    assert f"{root.data:.4g}" in picture.lines
    assert "Some cards stand for several nodes" in picture.text or kind == "one operand many times"
    assert len(viz.steps(root)) <= 152


@pytest.mark.parametrize("seed", range(12))
def test_any_budget_holds(seen, seed):
    root, budget = tangle(20 * (seed + 1), seed), [5, 8, 20, 60][seed % 4]
    picture = ag.draw(root, max_nodes=budget, collapse=seed % 3, partials=True)
    assert len(seen(picture).cards) <= budget


def test_a_long_chain_keeps_its_ends_and_counts_the_rest(seen):
    picture = seen(ag.draw(chain()))
    hidden = int(re.search(r"([\d,]+) nodes hidden\n", picture.text)[1].replace(",", ""))
    assert hidden + len(picture.cards) - 1 == SIZE + 1
    assert f"Dashed outline: {hidden:,} of the 3,001 nodes are hidden." in picture.lines
    assert picture.card("x")


def test_a_nan_in_the_middle_stays_in_sight(seen):
    assert "log" in seen(ag.draw(chain(nan_at=SIZE // 2))).card("first NaN").lines
    terms = [Value(-1.0 if i == 77 else 1.0).sqrt() for i in range(300)]
    assert seen(ag.draw(sum(terms))).card("first NaN").lines == ["sqrt", "first NaN", "NaN"]


@pytest.mark.parametrize("scoped", [True, False])
def test_a_loop_over_examples_shows_the_layers(seen, scoped):
    picture = seen(ag.draw(network_loss(scoped)))
    repeated = [card.lines[0] for card in picture.cards if "80 times" in card.lines]
    assert sorted(repeated) == ["relu", "relu", "Σ", "Σ"]
    # Only a neuron's scope shows which leaves are weights.
    weights = {"16 weights", "64 weights", "8 weights", "8 biases"}
    assert (weights if scoped else {"24 leaves", "72 leaves", "9 leaves"}) <= set(picture.lines)
    assert "20 leaves" in picture.lines
    assert ("neuron 1 … neuron 8" in picture.lines) == scoped


def test_with_partials_each_weight_has_a_card(seen):
    random.seed(0)
    x = Value(1.0, label="x")
    net = MLP(2, [4, 4, 1], activation="tanh")
    y = net([x, Value(2.0, label="u")])
    picture = seen(ag.draw(y, partials=True))
    assert len(picture.cards) == 2 + 37 + 9 + 8
    assert picture.lines.count("4 products + 1 term") == 5
    name = picture.card("x").name
    slopes = {a.lines[0][2:] for a in picture.arrows if a.name.startswith(f"{name}->")}
    assert slopes == {f"{neuron.w[0].data:.4g}" for neuron in net.layers[0].neurons}
    y.backward()
    assert f"∂x = {x.grad:.4g}\n" in repr(viz.steps(y))
    assert len(seen(ag.draw(y, fold_sums=False)).cards) == 2 + 37 + 2 * 28 + 8


@pytest.mark.parametrize("width", [4, 16])
def test_a_collapsed_neuron_keeps_its_own_name(seen, width):
    y = MLP(3, [width, width, 1])([1.0, 2.0, 3.0])
    titles = [card.lines[0] for card in seen(ag.draw(y, collapse="neuron 2")).cards]
    assert [title for title in titles if "neuron" in title] == ["neuron 2"] * 2


def test_collapsing_the_neurons_gives_each_a_card(seen):
    assert len(seen(ag.draw(MLP(3, [4, 4, 1])([1.0, 2.0, 3.0]), collapse=2)).cards) == 9


def squared_error(net, examples):
    rng = random.Random(0)
    return sum((net([rng.random() for _ in range(3)]) - 1) ** 2 for _ in range(examples))


def test_the_lectures_network_shows_every_weight_and_gradient(seen):
    net = MLP(3, [4, 4, 1], activation="tanh", output="tanh")
    loss = squared_error(net, 4)
    loss.backward()
    picture, weights = seen(ag.draw(loss)), net.layers[1].neurons[2].w
    assert picture.card("w₃₁⁽²⁾ … w₃₄⁽²⁾").lines[1:] == [
        "4 weights",
        f"[{', '.join(f'{w.data:.3g}' for w in weights)}]",
        f"grad [{', '.join(f'{w.grad:.3g}' for w in weights)}]",
    ]
    assert "The graph has 345 nodes. Some cards stand for several nodes." in picture.lines
    assert "hidden" not in picture.text


@pytest.mark.parametrize("examples", [1, 2, 4, 30])
@pytest.mark.parametrize("sizes", [[1], [2, 1], [4, 4, 1], [6, 6, 1], [16, 1], [4] * 8 + [1]])
def test_no_size_of_network_loses_its_weights(seen, sizes, examples):
    net = MLP(3, sizes, activation="tanh")
    cards = seen(ag.draw(squared_error(net, examples))).cards
    held = [card.lines[1] for card in cards if re.match("[wb][₀-₉]", card.lines[0])]
    counts = [int(line.split()[0]) if line.endswith(("weights", "biases")) else 1 for line in held]
    assert sum(counts) == len(net.parameters())


def test_named_and_shared_nodes_stay_out_of_a_folded_sum(seen):
    a = Value(2.0)
    named, shared = a * 3, a * 5
    named.label = "named"
    picture = seen(ag.draw(named + shared + a * a + a * 7, shared.sin(), fold_sums=True))
    assert picture.between("named", "Σ") and picture.between("10", "Σ")
    assert "2 products + 2 terms" in picture.lines


def test_many_roots_and_deeply_nested_scopes(seen):
    assert len(seen(ag.draw([Value(i).sin() for i in range(SIZE)])).cards) == 2
    y = Value(1.0).sin()
    y.scope = ("level",) * SIZE
    assert len(seen(ag.draw(y)).boxes) == 5
