"""Divides a graph of any size into a few blocks, each of which becomes one card of a picture.

Nodes are numbered oldest first. A block is identified by its newest node, its *head*, and `owner`
gives each node's head. The ways of merging nodes are tried in order, from the one that hides least
to the one that always fits.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from ..core.detours.replay import op_of
from ..core.graph import Graph
from ..core.node import Node
from ..nn.data import as_count
from .blocks import Block, Kind, Scopes, is_builtin
from .style import has_nan
from .weights import find_weights, weight_groups

MAX_NODES = 150
MAX_OPERANDS = 6  # more operands than this share arrows, and more constants share a card
_SMALL = 30  # in a graph of up to this many nodes, every product and sum gets a card
_NESTING = 5  # the most levels of boxes
_SIBLINGS = 6  # the most numbered scopes with one name that keep separate boxes


def _family(name: object) -> str:
    """A name without its digits, so that "step 1" and "step 2" are alike."""
    return re.sub(r"\d+", "", str(name)[:100])


class Folding:
    """The graph behind `roots`, without unlabelled identity nodes, and its division into blocks."""

    def __init__(self, roots: Sequence[Node], max_nodes: int) -> None:
        self.max_nodes, self.graph = as_count("max_nodes", max_nodes, 5), Graph(roots)
        self.nodes: list[Node] = []
        self.index: dict[Node, int] = {}  # an identity node has the number of its operand
        sources, targets, constants = [], [], []
        for node in sorted(self.graph.wanted, key=attrgetter("_serial")):
            operands = node._operands
            if is_builtin(node, "identity") and not node.label:
                self.index[node] = self.index[operands[0]]
                continue
            parents = [self.index[x] for x in operands if isinstance(x, Node)]
            self.index[node] = len(self.nodes)
            sources += parents
            targets += [len(self.nodes)] * len(parents)
            constants.append(len(operands) - len(parents))
            self.nodes.append(node)
        self.sources, self.targets = np.array(sources, int), np.array(targets, int)
        self.constants = np.array(constants)
        self.roots = {self.index[root] for root in roots}
        self.owner = np.arange(len(self.nodes))
        self.shown = np.ones(len(self.nodes), bool)  # False inside a folded sum
        self.kinds: dict[int, Kind] = {}
        self.scopes = self._scopes()
        self.weights = find_weights(self.nodes)
        self.nan: int | None = None
        self.nan_note = ""

    def _scopes(self) -> list[Scopes]:
        """Each node's scope. An unlabelled leaf that only one scope uses joins that scope."""
        scopes = [node.scope[:_NESTING] for node in self.nodes]
        if any(scopes):
            homes: dict[int, Scopes] = {}
            for source, target in zip(self.sources.tolist(), self.targets.tolist(), strict=True):
                leaf = self.nodes[source]
                if not (op_of(leaf) or leaf.scope or leaf.label):
                    home = scopes[target]
                    scopes[source] = home if homes.setdefault(source, home) == home else ()
                    homes[source] = scopes[source]
        return scopes

    def find_nan(self, gradient_of: Callable[[Node], Any]) -> None:
        """Record the first NaN of the forward pass or, if there is none, of the backward pass."""
        order = range(len(self.nodes))
        for note, numbers_of, indices in (
            ("first NaN", attrgetter("_numbers"), order),
            ("first NaN gradient", gradient_of, reversed(order)),
        ):
            for i in indices:
                if has_nan(numbers_of(self.nodes[i])):
                    self.nan, self.nan_note = i, note
                    return

    def fold(
        self, sums: bool | None, collapse: Any, *, compact: bool = False, keep_order: bool = False
    ) -> list[Block]:
        """The blocks, few enough for `max_nodes`.

        With `compact`, a scalar network's weights share cards even where they would fit.
        `keep_order` is for stepping through them. It forbids merges that could create a cycle.
        """
        if sums is None:
            sums = len(self.nodes) > min(_SMALL, self.max_nodes)
        if sums:
            self._fold_sums()
        self._collapse(chosen := self._chosen(collapse))
        # A network with a card for every weight becomes too wide to read long before max_nodes.
        wide = self.weights and len(self.nodes) > 0.4 * self.max_nodes
        if (wide and compact and sums and not chosen) or not self._fits():
            self._merge_sibling_scopes(set(chosen.values()))
            self._merge_repeats()
        unclosed = self.owner, dict(self.kinds), self.scopes
        for depth in range(0 if keep_order else max(map(len, self.scopes)), 0, -1):
            if self._fits():
                break
            closed, heads = self._chosen(depth), self._heads()
            sizes = Counter(closed[path] for i in heads if (path := self.scopes[i]) in closed)
            if max(sizes.values(), default=0) > 0.9 * len(heads):
                break  # one box around nearly everything would show nothing
            self._collapse(closed, spared={*self.roots, *self._nan_heads()})
        if not self._fits():
            self.owner, self.kinds, self.scopes = unclosed
            self._hide_middle()
        return self._blocks()

    def _merge(self, heads: dict[int, int]) -> None:
        renamed = np.arange(len(self.nodes))
        renamed[list(heads)] = list(heads.values())
        self.owner = renamed[self.owner]

    def _heads(self) -> list[int]:
        """The heads of the blocks, newest first."""
        return np.flatnonzero(self.owner == np.arange(len(self.nodes)))[::-1].tolist()

    def _nan_heads(self) -> set[int]:
        return set() if self.nan is None else {self.owner[self.nan].item()}

    def _links(self) -> list[tuple[int, int]]:
        """The (source, target) pairs of blocks, newest source first."""
        sources, targets, n = self.owner[self.sources], self.owner[self.targets], len(self.nodes)
        codes = np.unique((sources * n + targets)[sources != targets])[::-1]
        return list(zip((codes // n).tolist(), (codes % n).tolist(), strict=True))

    def depths(self) -> dict[int, int]:
        """For each block, the length of the longest path from it to a result."""
        depths = dict.fromkeys(self._heads(), 0)
        for source, target in self._links():
            depths[source] = max(depths[source], depths[target] + 1)
        return depths

    def _fits(self) -> bool:
        heads = self._heads()
        if len(heads) > self.max_nodes:
            return False
        constants = np.bincount(self.owner, self.constants)
        outputs = np.bincount(self.owner, self.shown)
        cards = len(heads) + sum(
            n if outputs[head] == 1 and n <= MAX_OPERANDS else 1
            for head in heads
            if (n := constants[head]) and self.kinds.get(head, "sum") == "sum"
        )
        # Many arrows, long arrows and arrows into boxes make a picture slow and hard to read.
        depths, links = self.depths(), self._links()
        length = sum(abs(depths[source] - depths[target]) for source, target in links)
        entering = sum(
            self.scopes[source] != self.scopes[target] != () and self.kinds.get(target) != "scope"
            for source, target in links
        )
        tangle = max(len(links) / 3, length / 10, entering * 2)
        return cards <= self.max_nodes and tangle <= max(self.max_nodes, MAX_NODES)

    def _fold_sums(self) -> None:
        """Fold each tree of additions, with the products that only it uses."""
        nodes, scopes = self.nodes, self.scopes
        adds = [is_builtin(node, "add") for node in nodes]
        once = np.bincount(self.sources, minlength=len(nodes))[self.sources] == 1
        inner = once & np.array(adds)[self.targets]
        heads: dict[int, int] = {}
        sizes: Counter[int] = Counter()
        pairs = zip(self.sources[inner].tolist(), self.targets[inner].tolist(), strict=True)
        for i, user in reversed(list(pairs)):
            pinned = nodes[i].label or i in self.roots or i == self.nan or scopes[i] != scopes[user]
            if not pinned and (adds[i] or is_builtin(nodes[i], "multiply")):
                heads[i] = heads.get(user, user)
                sizes[heads[i]] += 1
        heads = {i: head for i, head in heads.items() if sizes[head] >= 2}
        self.kinds.update(dict.fromkeys(heads.values(), "sum"))
        self.shown[list(heads)] = False
        self._merge(heads)

    def _chosen(self, collapse: Any) -> dict[Scopes, Scopes]:
        """For each scope that `collapse` closes, the outermost closed box around it."""
        paths = set(self.scopes)
        if isinstance(collapse, (int, np.integer)) and collapse >= 0:
            return {path: path[:collapse] for path in paths if len(path) >= collapse > 0}
        if isinstance(collapse, str):
            collapse = [collapse]
        known = {name for path in paths for name in path}
        if not isinstance(collapse, Collection) or not known.issuperset(collapse):
            raise ValueError(
                f"collapse must be a depth, or names of this graph's scopes, but got {collapse!r}. "
                f"Its scopes include {sorted(known)[:8]}."
            )
        return {
            path: path[: depths[0]]
            for path in paths
            if (depths := [depth for depth, name in enumerate(path, 1) if name in collapse])
        }

    def _collapse(self, closed: dict[Scopes, Scopes], spared: Collection[int] = ()) -> None:
        if not closed:
            return
        self.scopes = [closed.get(path, path) for path in self.scopes]
        boxes = set(closed.values())
        newest: dict[Scopes, int] = {}
        inside = (i for i in self._heads() if self.scopes[i] in boxes and i not in spared)
        self._merge({head: newest.setdefault(self.scopes[head], head) for head in inside})
        self.kinds.update(dict.fromkeys(newest.values(), "scope"))

    def _merge_sibling_scopes(self, closed: set[Scopes]) -> None:
        """Merge numbered scopes, such as "neuron 1" to "neuron 16", and long rows of scopes.

        The `closed` ones are kept apart from their open siblings.
        """
        renamed = {path: path for path in self.scopes}
        for level in range(max(map(len, renamed))):
            children: dict[Scopes, dict[str, None]] = defaultdict(dict)
            for path in renamed.values():
                if len(path) > level:
                    children[path[:level]][path[level]] = None
            titles = {}
            for parent, names in children.items():
                families = defaultdict(list)
                for name in names:
                    families[_family(name), (*parent, name) in closed].append(name)
                for family in families.values() if len(families) <= 2 * _SIBLINGS else [[*names]]:
                    if len(family) > (1 if _family(family[0]) == "neuron " else _SIBLINGS):
                        title = f"{family[0][:40]} … {family[-1][:40]}"
                        titles.update({(*parent, name): title for name in family})
            for old, path in renamed.items():
                if merged := len(path) > level and titles.get(path[: level + 1]):
                    renamed[old] = (*path[:level], merged, *path[level + 1 :])
        self.scopes = [renamed[path] for path in self.scopes]

    def _merge_repeats(self) -> None:
        """Merge blocks that play the same role, such as the turns of a loop over examples."""
        users: dict[int, list[int]] = defaultdict(list)
        given: dict[int, list[str | None]] = defaultdict(list)
        for source, target in self._links():
            users[source].append(target)
            given[target].append(op_of(self.nodes[source]))
        families = {label: _family(label) for label in {str(node.label) for node in self.nodes}}
        if len(set(families.values())) > self.max_nodes // 4:
            families = {}
        nan = self._nan_heads()
        groups = weight_groups(self.weights, self.max_nodes)
        roles: dict[Any, int] = {}
        heads: dict[int, int] = {}
        for head in self._heads():
            node = self.nodes[head]
            role = (
                self.kinds.get(head) or (op_of(node),),
                self.scopes[head],
                families.get(str(node.label)),
                head in self.roots,
                groups.get(node),
                head in nan,
                frozenset(given.get(head, ())),
                *sorted({heads.get(user, user) for user in users.get(head, ())}),
            )
            heads[head] = roles.setdefault(role, head)
        self._merge(heads)

    def _hide_middle(self) -> None:
        """Keep both ends of the graph and the first NaN, and hide the stretches between them."""
        depths = self.depths()
        order = sorted(depths, key=depths.__getitem__)
        deepest, ranks = depths[order[-1]], max(2, self.max_nodes // 30)
        top = min(sum(depth <= ranks for depth in depths.values()), self.max_nodes // 5)
        bottom = min(
            sum(depth > deepest - ranks for depth in depths.values()), self.max_nodes // 10
        )
        nan = self._nan_heads()
        owner, kinds = self.owner, self.kinds
        while True:
            self.owner, self.kinds = owner, dict(kinds)
            kept = {*order[:top], *order[len(order) - bottom :], *nan}
            for is_kept, run in groupby(order, kept.__contains__):
                stretch = list(run)
                if not is_kept:
                    self._merge(dict.fromkeys(stretch, max(stretch)))
                    self.kinds[max(stretch)] = "hidden"
            if self._fits():
                return
            if not (top or bottom):
                nan = set()
            top, bottom = top * 2 // 3, bottom // 2

    def _blocks(self) -> list[Block]:
        leaving = np.zeros(len(self.nodes), bool)
        leaving[self.sources[self.owner[self.sources] != self.owner[self.targets]]] = True
        leaving[list(self.roots)] = True
        results = set(self.owner[list(self.roots)].tolist())
        nan = self._nan_heads()
        blocks = {}
        for count, head in enumerate(reversed(self._heads())):
            inside = np.flatnonzero(self.owner == head)
            kind = self.kinds.get(head, "node")
            blocks[head] = Block(
                f"n{count}",
                kind,
                () if kind == "hidden" else self.scopes[head],
                [self.nodes[i] for i in inside.tolist()],
                [self.nodes[i] for i in inside[leaving[inside]].tolist()],
                head in results,
                self._nan_note(kind) if head in nan else "",
                self.weights,
            )
        for source, target in reversed(self._links()):
            blocks[target].sources.append(blocks[source])
        self._by_head = blocks
        return list(blocks.values())

    def _nan_note(self, kind: Kind) -> str:
        culprit = op_of(self.nodes[self.nan or 0]) or "a leaf"
        return self.nan_note if kind in ("node", "sum") else f"{self.nan_note}, at {culprit}"

    def block_of(self, node: Node) -> Block:
        """The block that holds a node. For an identity node, it is that of its operand."""
        return self._by_head[self.owner[self.index[node]]]
