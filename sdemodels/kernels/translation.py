"""From the small part of Python that kernels are written in to LLVM's intermediate code.

Numba could compile the same source, but it takes many times as long to find types that are plain
here. An argument annotated ``int`` is an integer. Any other is the address of a flat array of
floats, or of a kernel to call. Arrays that are written to may not overlap, and no index is checked
or counts from the end. Functions return nothing, and those with a leading underscore are private.

The statements are assignments, ``+=``, ``if``, and ``for`` over a ``range`` with a constant step.
The expressions are arithmetic (``%`` only of integers that are not negative), comparisons,
``a[i]``, ``a[i:]``, an item of a tuple of numbers, and calls of what ``_Function.call`` knows.
"""

import ast
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from sdemodels.kernels.elementary import Value

#: No "reassoc", which would undo careful cancellations, and no "nnan", which would hide failures.
FAST_MATH = ("contract", "nsz")

_FLOAT, _INT, _BOOL = ir.DoubleType(), ir.IntType(64), ir.IntType(1)
_POINTER = _FLOAT.as_pointer()

_ON_FLOATS = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
_ON_INTEGERS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Mod: "urem"}
_ON_CONDITIONS = {ast.BitAnd: "and_", ast.BitOr: "or_"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_COMPARISONS |= {ast.Eq: "==", ast.NotEq: "!="}
_IN_LLVM = {"abs": "llvm.fabs", "floor": "llvm.floor", "sqrt": "llvm.sqrt"}
_IN_C_LIBRARY = ("acos", "asin", "atan")


def translate(source: str, fast_math: Sequence[str] = FAST_MATH) -> ir.Module:
    """Translate each function of a module. A function may call those before it."""
    statements = ast.parse(source).body
    header = [node for node in statements if not isinstance(node, ast.FunctionDef)]
    namespace: dict[str, Any] = {}
    exec(compile(ast.Module(header, []), "<imports and constants>", "exec"), namespace)
    module = ir.Module()
    for node in statements:
        if isinstance(node, ast.FunctionDef):
            _Function(module, node, namespace, fast_math).run(node.body)
    return module


class _Function:
    """Writes one function's instructions."""

    def __init__(
        self,
        module: ir.Module,
        definition: ast.FunctionDef,
        namespace: dict[str, Any],
        fast_math: Sequence[str],
    ) -> None:
        arguments = definition.args.args
        types = [_INT if _is_name(a.annotation, "int") else _POINTER for a in arguments]
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), types), definition.name)
        function.attributes.add("nounwind")
        if definition.name.startswith("_"):
            function.linkage = "internal"
        for argument in function.args:
            if argument.type == _POINTER:
                argument.add_attribute("noalias")

        self.module, self.namespace, self.flags = module, namespace, fast_math
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.values = {a.arg: value for a, value in zip(arguments, function.args, strict=True)}
        # A name that is assigned once is simply a value. The others need a place in memory.
        self.assignments = Counter(_assigned_names(definition.body))
        self.places: dict[str, ir.Value] = {}

    def run(self, body: list[ast.stmt]) -> None:
        self.statements(body)
        self.builder.ret_void()

    def statements(self, body: list[ast.stmt]) -> None:
        for node in body:
            match node:
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(sources)):
                    values = [self.value(source) for source in sources]
                    for target, value in zip(targets, values, strict=True):
                        self.assign(target, value)
                case ast.Assign(targets, source):
                    value = self.value(source)
                    for target in targets:
                        self.assign(target, value)
                case ast.AugAssign(target, operator, source):
                    self.assign(target, self.value(ast.BinOp(target, operator, source)))
                case ast.For(ast.Name(name), ast.Call(ast.Name("range"), limits), inner, []):
                    self.loop(name, limits, inner)
                case ast.If(test, if_true, if_false):
                    with self.builder.if_else(self.condition(self.value(test))) as (then, orelse):
                        with then:
                            self.statements(if_true)
                        with orelse:
                            self.statements(if_false)
                case ast.Expr(ast.Constant(str())):
                    pass  # This is a docstring.
                case ast.Expr(ast.Call() as call):
                    self.value(call)
                case _:
                    raise _unsupported(node)

    def assign(self, target: ast.expr, value: ir.Value) -> None:
        match target:
            case ast.Subscript(array, index):
                self.builder.store(self.as_float(value), self.address(array, index))
            case ast.Name(name) if self.assignments[name] == 1:
                self.values[name] = value
            case ast.Name(name):
                if name not in self.places:
                    with self.builder.goto_entry_block():
                        self.places[name] = self.builder.alloca(value.type)
                self.builder.store(value, self.places[name])
            case _:
                raise _unsupported(target)

    def loop(self, name: str, limits: list[ast.expr], body: list[ast.stmt]) -> None:
        builder = self.builder
        values = [self.value(limit) for limit in limits]
        start, stop = (_INT(0), values[0]) if len(values) == 1 else values[:2]
        step = values[2] if len(values) == 3 else _INT(1)
        order = "<" if step.constant > 0 else ">"

        before = builder.block
        inside, after = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(builder.icmp_signed(order, start, stop), inside, after)
        builder.position_at_end(inside)
        counter = self.values[name] = builder.phi(_INT)
        self.statements(body)
        following = builder.add(counter, step, flags=["nsw"])
        counter.add_incoming(start, before)
        counter.add_incoming(following, builder.block)
        builder.cbranch(builder.icmp_signed(order, following, stop), inside, after)
        builder.position_at_end(after)

    def value(self, node: ast.expr) -> ir.Value:
        match node:
            case ast.Name(name) if name in self.places:
                return self.builder.load(self.places[name])
            case ast.Name(name) if name in self.values:
                return self.values[name]
            case ast.Name(name) if name in self.namespace:
                return _constant(self.namespace[name])
            case ast.Constant(int() | float() as number):
                return _constant(number)
            case ast.UnaryOp(ast.USub(), operand):
                value = self.value(operand)
                if isinstance(value, ir.Constant):
                    return _constant(-value.constant)
                return self.builder.fneg(self.as_float(value), flags=self.flags)
            case ast.BinOp(left, operator, right):
                return self.arithmetic(operator, self.value(left), self.value(right))
            case ast.Compare(left, [comparison], [right]):
                symbol = _COMPARISONS[type(comparison)]
                return self.compare(symbol, self.value(left), self.value(right))
            case ast.Subscript(ast.Tuple(entries), index):
                return self.look_up(entries, self.value(index))
            case ast.Subscript(array, ast.Slice(ast.expr() as first, None, None)):
                return self.address(array, first)
            case ast.Subscript(array, index):
                return self.builder.load(self.address(array, index))
            case ast.Call(ast.Name(name), arguments, []):
                return self.call(name, [self.value(argument) for argument in arguments])
        raise _unsupported(node)

    def address(self, array: ast.expr, index: ast.expr) -> ir.Value:
        return self.builder.gep(self.value(array), [self.value(index)])

    def arithmetic(self, operator: ast.operator, a: ir.Value, b: ir.Value) -> ir.Value:
        kind = type(operator)
        if a.type == b.type == _INT and kind in _ON_INTEGERS:
            return getattr(self.builder, _ON_INTEGERS[kind])(a, b)
        if kind in _ON_CONDITIONS:
            return getattr(self.builder, _ON_CONDITIONS[kind])(self.condition(a), self.condition(b))
        if kind not in _ON_FLOATS:
            raise NotImplementedError(f"A kernel cannot use the operator {kind.__name__}.")
        instruction = getattr(self.builder, _ON_FLOATS[kind])
        return instruction(self.as_float(a), self.as_float(b), flags=self.flags)

    def compare(self, symbol: str, a: ir.Value, b: ir.Value) -> ir.Value:
        """As in Python, NaN is unequal to everything, and fails every other comparison."""
        if a.type == b.type == _INT:
            return self.builder.icmp_signed(symbol, a, b)
        instruction = self.builder.fcmp_unordered if symbol == "!=" else self.builder.fcmp_ordered
        return instruction(symbol, self.as_float(a), self.as_float(b), flags=self.flags)

    def look_up(self, entries: list[ast.expr], index: ir.Value) -> ir.Value:
        """An entry of a table of numbers, or NaN outside the table."""
        builder, size = self.builder, _INT(len(entries))
        numbers = ir.Constant.literal_array([*map(self.value, entries), _FLOAT(math.nan)])
        table = ir.GlobalVariable(self.module, numbers.type, self.module.get_unique_name("table"))
        table.initializer, table.global_constant, table.linkage = numbers, True, "internal"
        index = builder.select(builder.icmp_unsigned("<", index, size), index, size)
        return builder.load(builder.gep(table, [_INT(0), index]))

    def call(self, name: str, arguments: list[ir.Value]) -> ir.Value:
        builder = self.builder
        if name in self.values:
            kernel = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
            return builder.call(builder.bitcast(self.values[name], kernel.as_pointer()), arguments)
        match name, arguments:
            case "where", [test, a, b]:
                return builder.select(self.condition(test), self.as_float(a), self.as_float(b))
            case "min" | "max", [a, b]:
                return builder.select(self.compare("<" if name == "min" else ">", b, a), b, a)
            case "float", [x]:
                return self.as_float(x)
            case "int", [x]:
                return self.as_integer(x)
            case _, [x] if name in _IN_LLVM:
                return Value(builder, self.as_float(x)).call(_IN_LLVM[name]).ir
            case _, [x] if name in _IN_C_LIBRARY:
                signature = ir.FunctionType(_FLOAT, [_FLOAT])
                function = self.module.declare_intrinsic(name, fnty=signature)
                return builder.call(function, [self.as_float(x)])
            case _, [x] if hasattr(self.namespace.get(name), "formula"):
                return self.namespace[name].formula(Value(builder, self.as_float(x))).ir
        if name not in self.module.globals:
            raise NotImplementedError(f"A kernel cannot call {name}.")
        return builder.call(self.module.globals[name], arguments)

    def as_float(self, value: ir.Value) -> ir.Value:
        if value.type == _FLOAT:
            return value
        convert = self.builder.uitofp if value.type == _BOOL else self.builder.sitofp
        return convert(value, _FLOAT)

    def as_integer(self, value: ir.Value) -> ir.Value:
        """Round toward zero. NaN and infinity give zero, so that no loop runs for ever."""
        number = self.as_float(value)
        fits = (abs(Value(self.builder, number)) < 2.0**63).ir
        return self.builder.select(fits, self.builder.fptosi(number, _INT), _INT(0))

    def condition(self, value: ir.Value) -> ir.Value:
        return value if value.type == _BOOL else self.compare("!=", value, value.type(0))


def _constant(number: float) -> ir.Constant:
    return _INT(number) if isinstance(number, int) else _FLOAT(number)


def _is_name(node: ast.expr | None, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _assigned_names(body: list[ast.stmt]) -> list[str]:
    """Each name, as often as it is assigned."""
    names = []
    for node in body:
        if isinstance(node, ast.For | ast.If):
            names += _assigned_names(node.body + node.orelse)
        elif isinstance(node, ast.Assign | ast.AugAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                parts = target.elts if isinstance(target, ast.Tuple) else [target]
                names += [part.id for part in parts if isinstance(part, ast.Name)]
    return names


def _unsupported(node: ast.AST) -> NotImplementedError:
    return NotImplementedError(f"A kernel cannot contain `{ast.unparse(node)}`.")
