"""A formula as a graph of single operations, in which nothing is computed twice."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any


@dataclass(eq=False)
class Loop:
    """A loop. ``slots`` maps each carried value to its start and its update.

    It opens after the loops around it, and closes after the loops whose results it uses.
    """

    count: Node
    opened: int
    closed: int = 0
    slots: dict[Node, tuple[Node, Node]] = field(default_factory=dict)
    outer: frozenset[Loop] = frozenset()


@dataclass(eq=False)
class Node:
    """One operation.

    ``varying`` is false for a value that all rows share, and ``loops`` holds the loops whose
    rounds it changes with. The two decide how far it is hoisted.
    """

    op: str
    args: tuple[Node, ...]
    detail: Any
    serial: int
    varying: bool
    loops: frozenset[Loop]
    name: str | None = None

    @property
    def scope(self) -> Loop | None:
        """The innermost loop that it must be computed in."""
        return max(self.loops, key=lambda loop: loop.opened, default=None)

    def sources(self) -> tuple[Node, ...]:
        """Everything that it depends on directly, around a loop too."""
        if self.op == "carried":
            loop = self.detail[0]
            return (*loop.slots[self], loop.count)
        return self.args


def post_order(roots: Iterable[Node], children: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The nodes that can be reached from ``roots``, each after its children."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, finished = stack.pop()
        if finished:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((child, False) for child in reversed(list(children(node))))
    return order


class Graph:
    """Makes nodes. Equal operations give the same node, and trivial ones vanish."""

    def __init__(self) -> None:
        self.nodes: dict[tuple, Node] = {}
        self.zero, self.one = self.number(0), self.number(1)

    def node(
        self,
        op: str,
        *args: Node,
        detail: Any = None,
        varying: bool = False,
        loops: frozenset[Loop] | None = None,
    ) -> Node:
        key = (op, args, detail)
        if key not in self.nodes:
            varying = varying or any(arg.varying for arg in args)
            if loops is None:
                loops = frozenset().union(*(arg.loops for arg in args))
            self.nodes[key] = Node(op, args, detail, len(self.nodes), varying, loops)
        return self.nodes[key]

    def number(self, value: float) -> Node:
        return self.node("number", detail=float(value))

    def carried(self, loop: Loop, key: object) -> Node:
        return self.node("carried", detail=(loop, key), varying=True, loops=frozenset([loop]))

    def result(self, carried: Node) -> Node:
        """The value of ``carried`` after its loop."""
        return self.node("result", carried, loops=carried.detail[0].outer)

    def neg(self, a: Node) -> Node:
        if a.op == "number":
            return self.number(-a.detail)
        return a.args[0] if a.op == "neg" else self.node("neg", a)

    def add(self, *terms: Node) -> Node:
        return reduce(self._add, self._hoistable_first(terms), self.zero)

    def mul(self, *factors: Node) -> Node:
        return reduce(self._mul, self._hoistable_first(factors), self.one)

    def reciprocal(self, a: Node) -> Node:
        if a.op == "number" and a.detail:
            return self.number(1 / a.detail)
        return a.args[0] if a.op == "reciprocal" else self.node("reciprocal", a)

    def power(self, a: Node, exponent: int) -> Node:
        if exponent < 0:
            return self.power(self.reciprocal(a), -exponent)
        if exponent < 2:
            return a if exponent else self.one
        half = self.power(a, exponent // 2)
        return self._mul(self._mul(half, half), a if exponent % 2 else self.one)

    def log(self, a: Node) -> Node:
        return a.args[0] if a.op == "exp" else self.node("log", a)

    def where(self, condition: Node, a: Node, b: Node) -> Node:
        return a if a is b else self.node("where", condition, a, b)

    @staticmethod
    def _hoistable_first(nodes: Iterable[Node]) -> list[Node]:
        return sorted(nodes, key=lambda n: (n.varying, len(n.loops), n.op != "number", n.serial))

    def _add(self, a: Node, b: Node) -> Node:
        if a.op == b.op == "number":
            return self.number(a.detail + b.detail)
        if self.zero in (a, b):
            return b if a is self.zero else a
        if "neg" in (a.op, b.op):
            kept, negated = (a, b) if b.op == "neg" else (b, a)
            return self.node("sub", kept, negated.args[0])
        return self.node("add", a, b)

    def _mul(self, a: Node, b: Node) -> Node:
        if a.op == b.op == "number":
            return self.number(a.detail * b.detail)
        if self.zero in (a, b):
            return self.zero
        for unit, other in ((a, b), (b, a)):
            if unit.op == "number" and abs(unit.detail) == 1:
                return other if unit.detail > 0 else self.neg(other)
        return self.node("mul", a, b)
