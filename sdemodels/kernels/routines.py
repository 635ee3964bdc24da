"""Compiles hand-written numerical routines, for given sizes, with or without derivatives.

A routine is a Python function in the language of ``translation``, with the words of ``records``,
``while``, ``and``, ``or``, ``not``, floats as arguments, and a last statement that returns a
number. It may call other routines, and read the fields of a record, which is a named tuple.

Some global names are sizes that are set when it is compiled, so that LLVM unrolls its small loops.
Where it is called as ``differentiated(routine)(...)``, its arithmetic carries derivatives forward.
So one text gives both a likelihood and each row's score.
"""

import ast
import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, get_type_hints

from llvmlite import ir

from sdemodels.kernels import files
from sdemodels.kernels.blocks import BLOCK
from sdemodels.kernels.cache import load_module
from sdemodels.kernels.dependencies import compiler_digest
from sdemodels.kernels.duals import DUAL, FLOAT, SLOPES, Duals
from sdemodels.kernels.elementary import Value, exp
from sdemodels.kernels.records import Address, Floats, Integers, Numbers
from sdemodels.kernels.translation import FAST_MATH, _assigned_names, _Function

_INT = ir.IntType(64)
#: Each function's derivative, from its argument and its value.
_DERIVATIVES: dict[str, Callable[[Value, Value], Value]] = {
    "exp": lambda x, y: y,
    "log": lambda x, y: 1 / x,
    "log_ndtr": lambda x, y: exp.formula(-x * x / 2 - y) / math.sqrt(2 * math.pi),
    "sqrt": lambda x, y: 0.5 / y,
}
_FOLDED = {ast.Add: int.__add__, ast.Sub: int.__sub__, ast.Mult: int.__mul__}


@cache
def compile_routines(
    routines: tuple[Callable, ...], sizes: tuple[tuple[str, int], ...]
) -> tuple[int, ...]:
    """Give the address of each routine, with these values for the global names of its sizes."""
    paths = {inspect.getfile(function) for function in _reached([*routines, _Routine.call], set())}
    paths |= {inspect.getfile(Duals)}
    texts = [Path(path).read_text(encoding="utf-8") for path in sorted(paths)]
    names = [routine.__name__ for routine in routines]
    digest = files.digest(repr((names, sizes)), compiler_digest(), *texts)

    def translate() -> ir.Module:
        program = _Program(ir.Module(), dict(sizes))
        for routine in routines:
            program.function(routine, has_slopes=False).linkage = ""
        return program.module

    return load_module(files.folder() / f"{names[0]}_{digest}", translate, names)


def _reached(functions: Sequence[Any], seen: set) -> Iterator[Any]:
    """Give the functions, and all functions and records of this package that they name."""
    for function in functions:
        if function not in seen:
            seen.add(function)
            yield function
            if isinstance(function, FunctionType):
                named = [*map(function.__globals__.get, function.__code__.co_names)]
                named += function.__annotations__.values()
                ours = [one for one in named if isinstance(one, FunctionType | type)]
                ours = [one for one in ours if one.__module__.startswith("sdemodels.")]
                yield from _reached(ours, seen)


class _Program:
    """One LLVM module, to which each routine is added when it is first called."""

    def __init__(self, module: ir.Module, sizes: Mapping[str, int]) -> None:
        self.module, self.sizes = module, sizes

    def function(self, routine: Any, has_slopes: bool) -> ir.Function:
        name = f"{routine.__name__}.slopes" if has_slopes else routine.__name__
        if name not in self.module.globals:
            _Routine(self, routine, name, has_slopes)
        return self.module.globals[name]


class _Routine(_Function):
    """Writes one routine's instructions."""

    def __init__(self, program: _Program, routine: Any, name: str, has_slopes: bool) -> None:
        (definition,) = ast.parse(inspect.getsource(routine)).body
        assert isinstance(definition, ast.FunctionDef)
        self.program, self.has_slopes, self.number = (
            program,
            has_slopes,
            DUAL if has_slopes else FLOAT,
        )
        hints = get_type_hints(routine, include_extras=True)
        result = self._type(hints.pop("return"))
        function = ir.Function(
            program.module, ir.FunctionType(result, list(map(self._type, hints.values()))), name
        )
        function.linkage = "internal"
        function.attributes.add("nounwind")
        self.module, self.flags = program.module, FAST_MATH
        self.namespace = {**routine.__globals__, **program.sizes}
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.duals, self.places = Duals(self.builder), {}
        self.values = dict(zip(hints, function.args, strict=True))
        self.assignments = Counter(_assigned_names(_assignments(definition.body)))
        #: The class of each value that is the address of a record.
        self.records: dict[ir.Value, Any] = {}
        for argument, hint in zip(function.args, hints.values(), strict=True):
            if isinstance(argument.type, ir.PointerType):
                argument.add_attribute("noalias")
                self.records[argument] = hint

        match definition.body:
            case [*body, ast.Return(ast.expr() as last)]:
                self.statements(body)
                self.builder.ret(self._converted(self.value(last), result))
            case body:
                self.run(body)

    def statements(self, body: list[ast.stmt]) -> None:
        builder = self.builder
        for node in body:
            if not isinstance(node, ast.While):
                super().statements([node])
                continue
            test, inside, after = (builder.append_basic_block() for _ in range(3))
            builder.branch(test)
            builder.position_at_end(test)
            builder.cbranch(self.condition(self.value(node.test)), inside, after)
            builder.position_at_end(inside)
            self.statements(node.body)
            builder.branch(test)
            builder.position_at_end(after)

    def assign(self, target: ast.expr, value: ir.Value) -> None:
        if isinstance(target, ast.Subscript):
            address = self.address(target.value, target.slice)
            self.builder.store(self._converted(value, address.type.pointee), address)
        elif (
            isinstance(target, ast.Name) and self.assignments[target.id] > 1 and value.type == FLOAT
        ):
            super().assign(target, self._converted(value, self.number))
        else:
            super().assign(target, value)

    def value(self, node: ast.expr) -> ir.Value:
        builder = self.builder
        match node:
            case ast.Attribute(owner, field):
                record = self.value(owner)
                hints = get_type_hints(self.records[record], include_extras=True)
                word = builder.load(builder.gep(record, [_INT(list(hints).index(field))]))
                return self._from_word(word, hints[field])
            case ast.UnaryOp(ast.USub(), operand) if not isinstance(operand, ast.Constant):
                return self.arithmetic(ast.Sub(), _INT(0), self.value(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return builder.not_(self.condition(self.value(operand)))
            case ast.BoolOp(operator, [first, *others]):  # Every operand is evaluated.
                total = self.condition(self.value(first))
                for other in others:
                    combine = builder.and_ if isinstance(operator, ast.And) else builder.or_
                    total = combine(total, self.condition(self.value(other)))
                return total
            case ast.IfExp(test, if_true, if_false):  # So are both of these.
                return self._select(*map(self.value, (test, if_true, if_false)))
            case ast.Call(ast.Call(ast.Name("differentiated"), [ast.Name(name)]), arguments):
                return self._call_routine(name, list(map(self.value, arguments)), has_slopes=True)
            case ast.Call(ast.Name("attached"), [ast.Name(kind), out]):
                padding = builder.gep(self.value(out), [_INT(BLOCK)])
                word = builder.load(builder.bitcast(padding, _INT.as_pointer()))
                return self._from_word(word, self.namespace[kind])
        return super().value(node)

    def arithmetic(self, operator: ast.operator, a: ir.Value, b: ir.Value) -> ir.Value:
        are_known = all(isinstance(one, ir.Constant) and one.type == _INT for one in (a, b))
        if are_known and (fold := _FOLDED.get(type(operator))):
            return _INT(fold(a.constant, b.constant))
        if DUAL in (a.type, b.type):
            a, b = (one if one.type == DUAL else self.as_float(one) for one in (a, b))
            return self.duals.arithmetic(operator, a, b)
        return super().arithmetic(operator, a, b)

    def as_float(self, value: ir.Value) -> ir.Value:
        return super().as_float(self.duals.value(value))

    def call(self, name: str, arguments: list[ir.Value]) -> ir.Value:
        builder, duals = self.builder, self.duals
        match name, arguments:
            case "scratch", [count]:
                kind = ir.ArrayType(self.number, count.constant)
                with builder.goto_entry_block():
                    space = builder.alloca(kind)
                first, size = builder.gep(space, [_INT(0), _INT(0)]), 8 * count.constant
                self._clear(first, size * (1 + SLOPES.count * self.has_slopes))
                return first
            case "value_of", [number]:
                return self.as_float(number)
            case "slope_of", [number, lane]:
                return builder.extract_element(duals.slopes(number), lane)
            case "with_slopes", [value, slopes]:
                if not self.has_slopes:
                    return value
                return duals.join(
                    value, builder.load(builder.bitcast(slopes, SLOPES.as_pointer()), align=8)
                )
            case "min" | "max", [a, b]:
                return self._select(self.compare("<" if name == "min" else ">", b, a), b, a)
            case "abs", [x] if x.type == DUAL:
                return self.call("max", [x, self.arithmetic(ast.Sub(), _INT(0), x)])
            case _, [x] if name in _DERIVATIVES and x.type == DUAL:
                y = super().call(name, [duals.value(x)])
                return duals.chain(
                    y, _DERIVATIVES[name](Value(builder, duals.value(x)), Value(builder, y)).ir, x
                )
        if isinstance(self.namespace.get(name), FunctionType) and name not in self.values:
            return self._call_routine(name, arguments, self.has_slopes)
        return super().call(name, arguments)

    def _call_routine(self, name: str, arguments: list[ir.Value], has_slopes: bool) -> ir.Value:
        function = self.program.function(self.namespace[name], has_slopes)
        pairs = zip(arguments, function.function_type.args, strict=True)
        return self.builder.call(function, [self._converted(*pair) for pair in pairs])

    def _type(self, hint: Any) -> ir.Type:
        plain = {int: _INT, bool: _INT, float: self.number, type(None): ir.VoidType()}
        elements = {Integers: _INT, Floats: FLOAT, Address: FLOAT, Numbers: self.number}
        return plain[hint] if hint in plain else elements.get(hint, _INT).as_pointer()

    def _from_word(self, word: ir.Value, hint: Any) -> ir.Value:
        if (kind := self._type(hint)) == _INT:
            return word
        address = self.builder.inttoptr(word, kind)
        self.records[address] = hint
        return address

    def _converted(self, value: ir.Value, kind: ir.Type) -> ir.Value:
        if value.type == kind:
            return value
        if kind in (FLOAT, DUAL):
            return self.as_float(value) if kind == FLOAT else self.duals.lift(self.as_float(value))
        if value.type == ir.IntType(1):
            return self.builder.zext(value, kind)
        raise TypeError(f"{self.builder.function.name} gives {value.type} where {kind} is needed.")

    def _select(self, test: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
        kind = DUAL if DUAL in (a.type, b.type) else FLOAT if FLOAT in (a.type, b.type) else a.type
        choices = (self._converted(one, kind) for one in (a, b))
        return self.builder.select(self.condition(test), *choices)

    def _clear(self, address: ir.Value, size: int) -> None:
        byte, builder = ir.IntType(8), self.builder
        memset = self.module.declare_intrinsic("llvm.memset", [byte.as_pointer(), _INT])
        start = builder.bitcast(address, byte.as_pointer())
        builder.call(memset, [start, byte(0), _INT(size), ir.IntType(1)(0)])


def _assignments(body: list[ast.stmt]) -> list[ast.stmt]:
    """List every assignment, however deep it lies."""
    nodes = (node for statement in body for node in ast.walk(statement))
    return [node for node in nodes if isinstance(node, ast.Assign | ast.AugAssign)]
