"""SymPy expressions to graph nodes."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce

import sympy as sp

from sdemodels.kernels.graph import Graph, Loop, Node
from sdemodels.kernels.overflow import LARGE, without_overflow
from sdemodels.kernels.steps import Step, expm1, log1p, where

# Functions of one argument that kernels call directly, by their SymPy names.
PRIMITIVES = {
    **{name: name for name in ("exp", "expm1", "log1p", "cbrt", "sin", "cos", "tanh", "erfc")},
    **{name: name for name in ("asin", "acos", "atan", "log_ndtr", "floor")},
    "Abs": "abs",
    "magnitude": "abs",
    "loggamma": "lgamma",
}


def _sign(u: sp.Expr) -> sp.Expr:
    return where(u > 0, 1, where(u < 0, -1, 0))


REWRITES: dict[str, Callable[..., sp.Expr]] = {
    "tan": lambda u: sp.sin(u) / sp.cos(u),
    "cot": lambda u: sp.cos(u) / sp.sin(u),
    "sinh": lambda u: (expm1(u) - expm1(-u)) / 2,
    "cosh": lambda u: (sp.exp(u) + sp.exp(-u)) / 2,
    "asinh": lambda u: where(u < 0, -_asinh(-u), _asinh(u)),
    "acosh": lambda u: sp.log(u + sp.sqrt(u**2 - 1)),
    "atanh": lambda u: (log1p(u) - log1p(-u)) / 2,
    "erf": lambda u: 1 - sp.erfc(u, evaluate=False),
    "gamma": lambda u: sp.exp(sp.loggamma(u)),
    "beta": lambda u, v: sp.exp(sp.loggamma(u) + sp.loggamma(v) - sp.loggamma(u + v)),
    "sign": _sign,
    "signum": _sign,
    "Heaviside": lambda u, at_zero: where(u > 0, 1, where(u < 0, 0, at_zero)),
    "DiracDelta": lambda *_: sp.S.Zero,
    "re": lambda u: u,
    "im": lambda _: sp.S.Zero,
}

COMPARISONS = {"<", "<=", ">", ">=", "==", "!="}
LOGIC = {"And": "&", "Or": "|"}


def _asinh(u: sp.Expr) -> sp.Expr:
    return log1p(u + u**2 / (1 + sp.sqrt(1 + u**2)))


class Lowering:
    """Lowers expressions into ``graph``, given the node of each free symbol.

    ``substitutions`` replace symbols inside each named step first, so that SymPy can cancel.
    """

    def __init__(self, graph: Graph, known: dict[sp.Basic, Node], substitutions: dict) -> None:
        self.graph, self.known, self.substitutions = graph, dict(known), substitutions

    def __call__(self, expression: sp.Basic) -> Node:
        substituted = sp.sympify(expression, strict=True).xreplace(self.substitutions)
        return self.lower(without_overflow(substituted))

    def lower(self, e: sp.Basic) -> Node:
        if e not in self.known:
            self.known[e] = self._lower(e)
        return self.known[e]

    def _lower(self, e: sp.Basic) -> Node:
        graph, head = self.graph, type(e).__name__
        if isinstance(e, Step):
            node = self(e.definition)
            node.name = node.name or e.name
            return node
        if e.is_Symbol:
            raise ValueError(
                f"The formula uses the symbol '{e.name}', which is not a state, a parameter, t or "
                "dt. Build it from the symbols that were passed in."
            )
        if e is sp.zoo:  # A formula may divide by a constant zero in a branch that is not taken.
            e = sp.nan
        if e is sp.nan or (e.is_Atom and e.is_number and e.is_extended_real):
            return graph.number(float(e))
        if e.is_Add:
            constant, rest = e.as_coeff_Add()
            if constant and isinstance(growth := -rest / constant, sp.exp):
                return self.lower(-constant * expm1(growth.args[0]))
            return self._sum(e.args)
        if e.is_Mul:
            return graph.mul(*map(self.lower, e.args))
        if e.is_Pow:
            return self._power(*e.args)
        if e.is_Piecewise:
            node = graph.number(float("nan"))
            for value, condition in reversed(e.args):
                taken = self.lower(value)
                node = taken if condition == sp.true else self._where(condition, taken, node)
            return node
        if e.is_Relational and e.rel_op in COMPARISONS:
            return graph.node(e.rel_op, *map(self.lower, e.args))
        if head in LOGIC:
            return reduce(lambda a, b: graph.node(LOGIC[head], a, b), map(self.lower, e.args))
        if head in ("Max", "Min"):
            op = "<" if head == "Max" else ">"
            nodes = map(self.lower, e.args)
            return reduce(lambda a, b: graph.where(graph.node(op, b, a), a, b), nodes)
        if head == "log" and e.args[0].as_coeff_Add()[0] == 1:
            return self._log1p(e.args[0] - 1)
        if head == "log":
            return graph.log(self.lower(e.args[0]))
        if head in PRIMITIVES:
            return graph.node(PRIMITIVES[head], self.lower(e.args[0]))
        if head in REWRITES:
            return self.lower(REWRITES[head](*e.args))
        if head == "frozen":
            return graph.node("float", self.lower(e.args[0]))
        if head == "lookup":
            return graph.node("lookup", self.lower(e.args[0]), detail=tuple(map(float, e.args[1:])))
        if head == "Not":
            return self.lower(e.to_nnf(simplify=False))
        if head == "loop_result":
            loop, slot = e.args
            if loop not in self.known:
                self.known[loop] = self._loop(*loop)
            return graph.result(self.known[loop[2][slot]])
        raise ValueError(
            f"'{head}' cannot be compiled into a kernel. Write the formula with real arithmetic, "
            "the elementary functions, erf, erfc, gamma, loggamma, Abs, Min, Max and Piecewise."
        )

    def _log1p(self, e: sp.Expr) -> Node:
        node = self.graph.node("log1p", self.lower(e))
        if e.func is not sp.exp:
            return node
        (u,) = e.args
        return self._where(sp.Gt(u, LARGE, evaluate=False), self.lower(u), node)

    def _where(self, condition: sp.Basic, a: Node, b: Node) -> Node:
        if isinstance(condition, sp.ITE):
            condition = condition.to_nnf()
        return self.graph.where(self.lower(condition), a, b)

    def _sum(self, terms: tuple[sp.Expr, ...]) -> Node:
        """Collect the terms by their varying factors, so that the coefficients are hoisted."""
        graph = self.graph
        groups: dict[Node, list[Node]] = defaultdict(list)
        for term in terms:
            factors = [self.lower(factor) for factor in sp.Mul.make_args(term)]
            shared = graph.mul(*(f for f in factors if not f.varying))
            groups[graph.mul(*(f for f in factors if f.varying))].append(shared)
        return graph.add(*(graph.mul(graph.add(*same), part) for part, same in groups.items()))

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Node:
        """Split x^(2 gamma - 1) into (x^gamma)^2 / x, so that related powers share one exp."""
        graph, node = self.graph, self.lower(base)
        factors = []
        for term in sp.Add.make_args(exponent):
            multiple, rest = term.as_coeff_Mul()
            if rest == 1 and float(2 * multiple).is_integer():
                whole, half = divmod(abs(int(2 * multiple)), 2)
                sign = 1 if multiple > 0 else -1
                factors.append(graph.power(node, sign * whole))
                factors.append(graph.power(graph.node("sqrt", node), sign * half))
                continue
            if not (multiple.is_Integer and abs(multiple) <= 64):
                multiple, rest = 1, term
            unit = graph.node("exp", graph.mul(self.lower(rest), graph.log(node)))
            factors.append(graph.power(unit, int(multiple)))
        return graph.mul(*factors)

    def _loop(
        self, count: sp.Expr, k: sp.Symbol, carried: sp.Tuple, starts: sp.Tuple, updates: sp.Tuple
    ) -> Node:
        graph = self.graph
        first = [self.lower(start) for start in starts]
        loop = Loop(self.lower(count), opened=len(graph.nodes))
        self.known[k] = graph.node("round", detail=loop, loops=frozenset([loop]))
        for slot, symbol in enumerate(carried):
            self.known[symbol] = graph.carried(loop, slot)
            self.known[symbol].name = symbol.name
        for symbol, start, update in zip(carried, first, updates, strict=True):
            loop.slots[self.known[symbol]] = (start, self.lower(update))
        parts = [loop.count, *(node for pair in loop.slots.values() for node in pair)]
        loop.outer = frozenset().union(*(node.loops for node in parts)) - {loop}
        loop.closed = len(graph.nodes)
        return self.known[k]
