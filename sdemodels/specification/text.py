"""Equation text. It is parsed into a tree of arithmetic, and never run as code."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

MAX_LENGTH, MAX_DEPTH, MAX_EXPONENT = 2000, 60, 64

#: Each function's number of arguments.
FUNCTIONS = dict.fromkeys(
    ("sqrt", "exp", "log", "abs", "erf", "sin", "cos", "tan", "asin", "acos", "atan"), 1
) | dict.fromkeys(("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "log1p", "expm1"), 1)
FUNCTIONS |= {"min": 2, "max": 2}
ALIASES = {"ln": "log"} | {f"arc{name[1:]}": name for name in FUNCTIONS if name[1:] in FUNCTIONS}

OPERATORS: dict[type, Callable] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}

_PRODUCT = ast.Name, ast.Load, ast.Constant, ast.BinOp, ast.Mult, ast.Div
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*)|(?P<sign>\*\*|[-+*/^(),])|(?P<other>\S)"
)


@dataclass(frozen=True)
class Formula:
    """Parsed text.

    ``names`` are its variables. Each of ``radicands`` is a product of them that stands
    under a root or a logarithm.
    """

    tree: ast.expr
    names: frozenset[str]
    radicands: tuple[list[str], ...]

    def evaluate(self, values: Mapping[str, Any], functions: Mapping[str, Callable]) -> Any:
        """Compute it in any arithmetic. ``functions`` also holds "number" and "power"."""

        def walk(node: Any) -> Any:
            if isinstance(node, ast.Constant):
                return functions["number"](node.value)
            if isinstance(node, ast.Name):
                return values[node.id]
            if isinstance(node, ast.Call):
                return functions[_function(node)](*map(walk, node.args))
            if isinstance(node, ast.UnaryOp):
                return OPERATORS[type(node.op)](walk(node.operand))
            apply = functions["power"] if isinstance(node.op, ast.Pow) else OPERATORS[type(node.op)]
            return apply(walk(node.left), walk(node.right))

        return walk(self.tree)


@lru_cache(maxsize=1024)
def parse(text: str, place: str = "the formula") -> Formula:
    """Parse ``text``. An error says what is wrong with it, and calls it ``place``."""
    if len(text) > MAX_LENGTH:
        raise ValueError(
            f"The text of {place} has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. "
            "Simplify it."
        )
    try:
        tree = _tree(text)
        names, radicands = _check(tree)
    except SyntaxError as fault:
        raise ValueError(f"Cannot read {place}, {text!r}: {fault.msg}.") from None
    return Formula(tree, frozenset(names), tuple(radicands))


def substitute(text: str, replacements: Mapping[str, str]) -> str:
    """The text with other text in place of some of its variables."""

    def replace(match: re.Match) -> str:
        called = text[match.end() :].lstrip().startswith("(")
        return match[0] if called else replacements.get(match[0], match[0])

    return _TOKEN.sub(replace, text)


def _tree(text: str) -> ast.expr:
    """Python parses the arithmetic. Names are set aside, so that ``lambda`` can be one."""
    names: list[str] = []
    tokens = []
    for match in _TOKEN.finditer(text):
        token = match.group()
        if match.lastgroup == "other":
            raise SyntaxError(
                f"{token!r} at position {match.start() + 1} is not allowed. Use numbers, names, "
                "functions, brackets and + - * / ^"
            )
        if match.lastgroup == "name":
            names.append(token)
            token = f"n{len(names) - 1}"
        elif match.lastgroup == "number":
            if math.isinf(float(token)):
                raise SyntaxError(f"the number {token} is too large")
            token = repr(float(token))
        tokens.append("**" if token == "^" else token)
    try:
        tree = ast.parse(" ".join(tokens), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise SyntaxError(
            "it is not a complete formula. Check the brackets, write * between factors, and nest "
            f"at most {MAX_DEPTH} operations"
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names[int(node.id[1:])]
    return tree


def _check(tree: ast.expr) -> tuple[set[str], list[list[str]]]:
    names, radicands = set(), []
    stack = [(tree, 0.0)]
    while stack:
        node, depth = stack.pop()
        if depth > MAX_DEPTH:
            raise SyntaxError(f"it nests more than {MAX_DEPTH} operations. Simplify it")
        if isinstance(node, ast.Name):
            names.add(node.id)
        children = _children(node)
        if _needs_positive(node):
            parts = list(ast.walk(children[0]))
            if all(isinstance(part, _PRODUCT) for part in parts):
                radicands.append([part.id for part in parts if isinstance(part, ast.Name)])
        # A long flat sum leans to the left, but is no harder than a short one.
        flat = isinstance(getattr(node, "op", None), ast.Add | ast.Sub)
        stack += [(c, depth + (0.2 if flat and not k else 1)) for k, c in enumerate(children)]
    return names, radicands


def _children(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.Name() | ast.Constant():
            return []
        case ast.BinOp():
            return [node.left, node.right]
        case ast.UnaryOp():
            return [node.operand]
        case ast.Call(func=ast.Name(), keywords=[]):
            name = _function(node)
            if name not in FUNCTIONS:
                raise SyntaxError(
                    f"'{name}' is not a known function. To multiply, write '{name} * (...)'. The "
                    f"functions are {', '.join(FUNCTIONS)}"
                )
            if len(node.args) != FUNCTIONS[name]:
                raise SyntaxError(f"{name} takes {FUNCTIONS[name]} argument(s)")
            return node.args
    raise SyntaxError("it is not plain arithmetic. Write * between factors, and . in decimals")


def _function(call: Any) -> str:
    return ALIASES.get(call.func.id, call.func.id)


def _needs_positive(node: ast.expr) -> bool:
    """Whether the operation is real only for a positive first argument."""
    if isinstance(node, ast.Call):
        return _function(node) in ("sqrt", "log")
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow)):
        return False
    exponent: Any = node.right.operand if isinstance(node.right, ast.UnaryOp) else node.right
    return getattr(exponent, "value", 0.5) % 1 != 0
