"""Exact derivatives of a graph, by the chain rule.

The gradient runs backward from the output, which costs the same for any number of variables. It
stops at hoisted values and at the results of loops. Their derivatives run forward, which passes
through a loop without a tape.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from sdemodels.kernels.graph import Graph, Node, post_order

FLAT = {"<", "<=", ">", ">=", "==", "!=", "&", "|", "lookup", "float", "floor"}

#: A value that counts only where each condition is as stated. Elsewhere it may be NaN, as on the
#: untaken side of a selection, so it must be dropped and not multiplied by zero.
Guarded = tuple[dict[Node, bool], Node]


def gradient(graph: Graph, output: Node, variables: Sequence[Node]) -> list[Node]:
    """The derivatives of ``output`` with respect to the inputs ``variables``."""
    nodes = sorted(post_order([output], Node.sources), key=lambda node: node.serial)
    active = _dependents(nodes, set(variables))
    pulls: dict[Node, list[Guarded]] = defaultdict(list, {output: [({}, graph.one)]})
    frontier: dict[Node, Guarded] = {}
    for node in reversed(nodes):
        if node not in pulls or node not in active:
            continue
        guards, adjoint = _merge(graph, pulls[node])
        if node.name and not adjoint.name and adjoint.op != "number":
            adjoint.name = f"d_by_{node.name}"
        if not node.varying or node.op in ("input", "result"):
            frontier[node] = guards, adjoint
        elif node.op == "where":
            for side, arg in zip((True, False), node.args[1:], strict=True):
                if guards.get(node.args[0], side) == side:
                    pulls[arg].append((guards | {node.args[0]: side}, adjoint))
        else:
            for arg, partial in _partials(graph, node):
                pulls[arg].append((guards, graph.mul(adjoint, partial)))

    derivatives = []
    for variable in variables:
        slopes = zip(
            frontier.values(), forward(graph, list(frontier), {variable: graph.one}), strict=True
        )
        terms = [(g, graph.mul(adjoint, s)) for (g, adjoint), s in slopes if s is not graph.zero]
        derivatives.append(_merge(graph, [*terms, ({}, graph.zero)])[1])
    return derivatives


def _merge(graph: Graph, terms: list[Guarded]) -> Guarded:
    """Add guarded values. Guards that all share stay pending, and the others are applied."""
    shared = {c: side for c, side in terms[0][0].items() if all(g.get(c) == side for g, _ in terms)}
    groups: dict[tuple, list[Node]] = defaultdict(list)
    for guards, value in terms:
        groups[tuple(item for item in guards.items() if item[0] not in shared)].append(value)
    parts = []
    for own, values in groups.items():
        part = graph.add(*values)
        for condition, side in own:
            part = graph.where(condition, *((part, graph.zero) if side else (graph.zero, part)))
        parts.append(part)
    exhaustive = () in groups or any(
        ((own[0][0], not own[0][1]),) in groups for own in groups if len(own) == 1
    )
    if not exhaustive:
        tests = [
            [c if side else graph.node("==", c, graph.zero) for c, side in own] for own in groups
        ]
        cases = [reduce(lambda a, b: graph.node("&", a, b), test) for test in tests]
        shared[reduce(lambda a, b: graph.node("|", a, b), cases)] = True
    return shared, graph.add(*parts)


def forward(graph: Graph, outputs: Sequence[Node], seeds: dict[Node, Node]) -> list[Node]:
    """The derivative of each output, given the derivatives ``seeds`` of some inputs."""
    variable = next(iter(seeds))
    suffix = f"_{variable.name}" if len(seeds) == 1 else ""
    nodes = sorted(post_order(outputs, Node.sources), key=lambda node: node.serial)
    active = _dependents(nodes, set(seeds))
    slopes = dict.fromkeys(nodes, graph.zero)
    for node in nodes:
        if node in seeds:
            slopes[node] = seeds[node]
        elif node in active:
            slope = slopes[node] = _slope(graph, node, slopes, variable)
            if node.name and not slope.name and slope.op != "number":
                slope.name = f"d_{node.name}{suffix}"
    for node in nodes:
        if node.op == "carried" and node in active:
            slots = node.detail[0].slots
            start, update = slots[node]
            slots[slopes[node]] = slopes[start], slopes[update]
    return [slopes[output] for output in outputs]


def _dependents(nodes: list[Node], active: set[Node]) -> set[Node]:
    """Add the nodes that move with the ``active`` ones. Loops feed back, so it is a fixed point."""
    size = 0
    while size < len(active):
        size = len(active)
        for node in nodes:
            if node.op not in FLAT and not active.isdisjoint(node.sources()):
                active.add(node)
    return active


def _slope(graph: Graph, node: Node, slopes: dict[Node, Node], variable: Node) -> Node:
    match node.op:
        case "where":
            return graph.where(node.args[0], slopes[node.args[1]], slopes[node.args[2]])
        case "carried":
            return graph.carried(node.detail[0], (node, variable))
        case "result":
            return graph.result(slopes[node.args[0]])
    return graph.add(*(graph.mul(partial, slopes[arg]) for arg, partial in _partials(graph, node)))


def _partials(graph: Graph, node: Node) -> list[tuple[Node, Node]]:
    """Each argument, with the derivative of ``node`` by it."""
    a, b, minus = node.args[0], node.args[-1], graph.number(-1)
    match node.op:
        case "add" | "sub":
            return [(a, graph.one), (b, graph.one if node.op == "add" else minus)]
        case "neg":
            return [(a, minus)]
        case "mul":
            return [(a, graph.mul(graph.number(2), a))] if a is b else [(a, b), (b, a)]
    return [(a, _derivative(graph, node))]


def _derivative(graph: Graph, f: Node) -> Node:
    """The derivative of a function of one argument, from its argument and its own value."""
    (u,) = f.args
    one, number = graph.one, graph.number
    match f.op:
        case "reciprocal":
            return graph.neg(graph.mul(f, f))
        case "sqrt":
            return graph.mul(number(1 / 2), graph.reciprocal(f))
        case "cbrt":
            return graph.mul(number(1 / 3), f, graph.reciprocal(u))
        case "exp":
            return f
        case "expm1":
            return graph.add(f, one)
        case "log":
            return graph.reciprocal(u)
        case "log1p":
            return graph.reciprocal(graph.add(u, one))
        case "sin":
            return graph.node("cos", u)
        case "cos":
            return graph.neg(graph.node("sin", u))
        case "tanh":
            return graph.add(one, graph.neg(graph.mul(f, f)))
        case "atan":
            return graph.reciprocal(graph.add(one, graph.mul(u, u)))
        case "asin" | "acos":
            root = graph.node("sqrt", graph.add(one, graph.neg(graph.mul(u, u))))
            return graph.mul(number(1 if f.op == "asin" else -1), graph.reciprocal(root))
        case "abs":
            return graph.where(graph.node("<", u, graph.zero), number(-1), one)
        case "erfc":
            bell = graph.node("exp", graph.neg(graph.mul(u, u)))
            return graph.mul(number(-2 / math.sqrt(math.pi)), bell)
        case "lgamma":
            return graph.node("digamma", u)
        case "log_ndtr":
            return graph.node("log_ndtr_slope", u)
    raise NotImplementedError(f"no derivative of {f.op}")
