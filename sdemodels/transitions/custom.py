"""A user's strategy, reduced to the expression that it returns.

As plain data it can key the kernel cache, travel to a worker, and be saved with results that then
load where its class was never defined.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.kernels import sym
from sdemodels.specification import ModelSpec
from sdemodels.transitions.base import TransitionApprox

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


@dataclass(frozen=True)
class CustomApprox(TransitionApprox):
    """What a user's strategy returned for one equation.

    ``formula`` is a JSON list of nodes, each a head and its arguments; a node refers to earlier
    ones by position. ``outputs`` are the positions of the log density and any moments of its own.
    """

    label: str
    formula: str
    outputs: tuple[int, ...]
    settings: tuple[int, ...]
    short_steps: bool  # type: ignore[misc]
    is_own_law = True

    @classmethod
    def trace(cls, approx: TransitionApprox, equation: ModelSpec) -> CustomApprox:
        """Call a user's strategy with the equation's symbols, and keep what it returns."""
        from sdemodels.specification.symbolic import symbolic

        sde = symbolic(equation.parameters, equation.dynamics)
        returned = [approx.logpdf(sde, sde.x, sde.y, sde.dt)]
        if getattr(returned[0], "shape", None) == (1, 1):
            returned[0] = returned[0][0, 0]
        if not isinstance(returned[0], sym.Expr):
            raise TypeError(
                f"{type(approx).__name__}.logpdf must return a SymPy expression, not "
                f"{type(returned[0]).__name__}. Build it with sympy's functions."
            )
        if type(approx).moments is not TransitionApprox.moments and len(sde.starts) == 1:
            returned += approx.moments(sde, sde.x, sde.dt)
        nodes, outputs = _flatten(returned, _symbols(sde))
        settings = approx.resolutions(equation)
        # A subclass of a built-in strategy must not pass for the built-in.
        label = approx.name if "name" in vars(type(approx)) else type(approx).__name__
        return cls(label, json.dumps(nodes), outputs, settings, approx.short_steps)

    @property
    def name(self) -> str:
        return self.label

    def resolutions(self, equation: ModelSpec) -> tuple[int, ...]:
        return self.settings

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        return self._expressions(sde, y)[0]

    def moments(self, sde: SDE, x: Expr, dt: Expr) -> tuple[Expr, Expr]:
        own = self._expressions(sde, sde.y)[1:]
        return (own[0], own[1]) if own else super().moments(sde, x, dt)

    def _expressions(self, sde: SDE, y: Expr) -> list[Expr]:
        symbols, built = _symbols(sde), list["Expr"]()
        if len(sde.starts) == 1:
            symbols[f"(next) {sde.x.name}"] = y
        for head, *args in json.loads(self.formula):
            if head == "symbol":
                built.append(symbols[args[0]])
            elif head == "local":
                built.append(sym.Dummy(args[0], real=True))
            elif head == "step":
                built.append(sym.step(args[0], built[args[1]]))
            elif head in ("Rational", "Float"):
                built.append(getattr(sym, head)(*args))
            else:
                built.append(_head(head)(*(built[position] for position in args)))
        return [built[position] for position in self.outputs]


def _symbols(sde: SDE) -> dict[str, Expr]:
    """Give the symbols that a strategy can use, under keys that no user's name can equal."""
    symbols = {"(dt)": sde.dt, "(resolution)": sym.RESOLUTION, "t": sde.t} | sde.parameters
    symbols |= {symbol.name: symbol for symbol in sde.exogenous}
    for start, end in zip(sde.starts, sde.ends, strict=True):
        symbols |= {start.name: start, f"(next) {start.name}": end}
    return symbols


def _head(name: str) -> Callable[..., Expr]:
    """Find the SymPy class of this name, and nothing else that the module offers."""
    if name in ("BooleanTrue", "BooleanFalse"):
        return lambda: sym.true if name == "BooleanTrue" else sym.false
    if name == "ExprCondPair":
        return sym.Tuple
    found = getattr(sym, name, None)
    return found if isinstance(found, type) and issubclass(found, sym.Basic) else sym.Function(name)


def _flatten(roots: list[Expr], symbols: dict[str, Expr]) -> tuple[list[list], tuple[int, ...]]:
    keys = {symbol: key for key, symbol in symbols.items()}
    nodes: list[list] = []
    positions: dict[Expr, int] = {}

    def visit(e: Expr) -> int:
        if e not in positions:
            node: list
            if e in keys:
                node = ["symbol", keys[e]]
            elif hasattr(e, "definition"):
                node = ["step", e.name, visit(e.definition)]
            elif e.is_Symbol:
                node = ["local", e.name]
            elif e.is_Rational:
                node = ["Rational", int(e.p), int(e.q)]
            elif e.is_Atom and e.is_number and e.is_extended_real:
                node = ["Float", float(e)]
            else:
                node = [type(e).__name__, *map(visit, e.args)]
            positions[e] = len(nodes)
            nodes.append(node)
        return positions[e]

    return nodes, tuple(visit(sym.sympify(root, strict=True)) for root in roots)
