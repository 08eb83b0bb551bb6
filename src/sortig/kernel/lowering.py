"""Walks a kernel's syntax tree and tells a target what to write. Both backends share every decision."""

import ast
import builtins
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from sortig.kernel.arguments import Dtypes, Parameter, signature
from sortig.kernel.language import Builtin, Kernel, wrapped
from sortig.kernel.target import Array, Scalar, Target

OPERATIONS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//", ast.Mod: "%", ast.LShift: "<<",
    ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.Eq: "==", ast.NotEq: "!=",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip


class KernelError(Exception):
    """A kernel steps outside the language."""


@dataclass
class Variable:
    name: str


def lower(kernel: Kernel, dtypes: Dtypes, target: Target) -> None:
    arguments = _bind(signature(kernel), iter(dtypes), target)
    _Call(kernel.function, target).inline([target.item(), *arguments.values()])


def _bind(parameter: Parameter, dtypes: Iterator[np.dtype], target: Target) -> Any:
    if parameter.fields:
        return {field.name: _bind(field, dtypes, target) for field in parameter.fields}
    return target.array_parameter(next(dtypes)) if parameter.dtypes else target.scalar_parameter()


@cache
def _definition(function: Any) -> Any:
    lines, first = inspect.getsourcelines(function)
    return ast.increment_lineno(ast.parse("".join(lines)), first - 1).body[0]


class _Call:
    """One inlined call. A value is a Scalar, an Array, a dict (record) or a tuple of values."""

    def __init__(self, function: Any, target: Target) -> None:
        self.function, self.target = function, target
        self.names: dict[str, Any] = {}
        self.loops: list[tuple[str, str]] = []
        self.results: list[str] = []
        self.end = target.fresh("return")

    def inline(self, arguments: list[Any]) -> Any:
        definition = _definition(self.function)
        for parameter, value in zip(definition.args.args, arguments, strict=True):
            self.bind(parameter.arg, value)
        self.block(definition.body)
        self.target.label(self.end)
        values = tuple(map(self.target.get, self.results))
        return values[0] if len(values) == 1 else values

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            place = self.target.place = f"{self.function.__code__.co_filename}:{statement.lineno}"
            try:
                self.statement(statement)
            except (TypeError, ValueError, KeyError, AttributeError) as error:
                raise KernelError(f"{place}: {error!r}") from error

    def statement(self, node: ast.stmt) -> None:
        target = self.target
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(places, value):
                result = self.value(value)
                for place in places:
                    self.assign(place, result)
            case ast.AnnAssign(place, _, ast.expr() as value):
                self.assign(place, self.value(value))
            case ast.AugAssign(ast.Subscript(owner, at), operator, value):
                array, index = self.array(owner), self.scalar(at)
                old = target.load(array, index)
                target.store(array, index, self.operate(operator, old, self.scalar(value)))
            case ast.AugAssign(place, operator, value):
                self.assign(place, self.operate(operator, self.scalar(place), self.scalar(value)))
            case ast.If(test, body, orelse):
                other, end = target.fresh("else"), target.fresh("end")
                target.jump_unless(self.scalar(test), other)
                self.block(body)
                target.jump(end)
                target.label(other)
                self.block(orelse)
                target.label(end)
            case ast.While(test, body, []):
                again, end = target.fresh("while"), target.fresh("end")
                target.label(again)
                target.jump_unless(self.scalar(test), end)
                self.loop_body(body, again, end)
                target.jump(again)
                target.label(end)
            case ast.For(place, ast.Call(ast.Name("range"), bounds), body, []):
                self.for_range(place, [self.scalar(bound) for bound in bounds], body)
            case ast.Continue():
                target.jump(self.loops[-1][0])
            case ast.Break():
                target.jump(self.loops[-1][1])
            case ast.Return(value):
                self.leave(() if value is None else self.value(value))
            case _:
                raise TypeError(f"cannot compile `{ast.unparse(node)}`")

    def for_range(self, place: ast.expr, bounds: list[Scalar], body: list[ast.stmt]) -> None:
        target = self.target
        start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        counter, test, advance, end = target.variable(), *map(target.fresh, ("for", "next", "end"))
        target.set(counter, start)
        target.label(test)
        current = target.get(counter)
        falling = isinstance(step, int) and step < 0
        target.jump_unless(target.operate(">" if falling else "<", current, stop), end)
        self.assign(place, current)
        self.loop_body(body, advance, end)
        target.label(advance)
        target.set(counter, target.operate("+", current, step))
        target.jump(test)
        target.label(end)

    def loop_body(self, body: list[ast.stmt], again: str, end: str) -> None:
        self.loops.append((again, end))
        self.block(body)
        self.loops.pop()

    def leave(self, result: Any) -> None:
        values = result if isinstance(result, tuple) else (result,)
        self.results = self.results or [self.target.variable() for _ in values]
        for variable, value in zip(self.results, values, strict=True):
            self.target.set(variable, _scalar(value))
        self.target.jump(self.end)

    def assign(self, place: ast.expr, value: Any) -> None:
        match place:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Subscript(owner, index):
                self.target.store(self.array(owner), self.scalar(index), _scalar(value))
            case ast.Tuple(places) if isinstance(value, tuple):
                for part, part_value in zip(places, value, strict=True):
                    self.assign(part, part_value)
            case _:
                raise TypeError(f"cannot assign to `{ast.unparse(place)}`")

    def bind(self, name: str, value: Any) -> None:
        if name not in self.names:
            self.names[name] = Variable(self.target.variable()) if isinstance(value, Scalar) else value
        elif not isinstance(self.names[name], Variable):
            raise TypeError(f"`{name}` is not an int, so it is assigned only once")
        if isinstance(self.names[name], Variable):
            self.target.set(self.names[name].name, _scalar(value))

    def scalar(self, node: ast.expr) -> Scalar:
        return _scalar(self.value(node))

    def array(self, node: ast.expr) -> Array:
        if not isinstance(array := self.value(node), Array):
            raise TypeError(f"`{ast.unparse(node)}` is not an array")
        return array

    def operate(self, operator: ast.AST, left: Scalar, right: Scalar) -> Scalar:
        return self.target.operate(OPERATIONS[type(operator)], left, right)

    def constant(self, node: ast.expr) -> int | None:
        """The value of an expression of literals and module constants."""
        for part in ast.walk(node):
            if isinstance(part, ast.Name) and part.id in self.function.__code__.co_varnames:
                return None
            if isinstance(part, ast.Call):
                return None
        return wrapped(eval(ast.unparse(node), self.function.__globals__).__index__())

    def value(self, node: ast.expr) -> Any:
        target = self.target
        if isinstance(node, ast.Tuple):
            return tuple(map(self.value, node.elts))
        if (constant := self.constant(node)) is not None:
            return constant
        match node:
            case ast.Name(name):
                known = self.names[name]
                return target.get(known.name) if isinstance(known, Variable) else known
            case ast.Attribute(owner, field):
                return self.value(owner)[field]
            case ast.Subscript(owner, index):
                return target.load(self.array(owner), self.scalar(index))
            case ast.BinOp(left, operator, right):
                return self.operate(operator, self.scalar(left), self.scalar(right))
            case ast.UnaryOp(ast.USub(), operand):
                return target.operate("-", 0, self.scalar(operand))
            case ast.UnaryOp(ast.Invert(), operand):
                return target.operate("^", -1, self.scalar(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return target.operate("==", 0, self.scalar(operand))
            case ast.Compare(left, [operator], [right]):
                return self.operate(operator, self.scalar(left), self.scalar(right))
            case ast.Compare(left, operators, rights):
                return self.short_circuit(self.comparisons(left, operators, rights), "!=")
            case ast.BoolOp(operator, operands):
                go_on = "!=" if isinstance(operator, ast.And) else "=="
                return self.short_circuit(map(self.scalar, operands), go_on)
            case ast.IfExp(test, body, orelse):
                return self.choose(test, body, orelse)
            case ast.Call(ast.Name(name), arguments, []):
                callee = self.function.__globals__.get(name) or getattr(builtins, name)
                return self.call(callee, [self.value(argument) for argument in arguments])
        raise TypeError(f"cannot compile `{ast.unparse(node)}`")

    def comparisons(self, first: ast.expr, operators: list[Any], rest: list[ast.expr]) -> Iterator[Scalar]:
        left = self.scalar(first)
        for operator, operand in zip(operators, rest, strict=True):
            right = self.scalar(operand)
            yield self.operate(operator, left, right)
            left = right

    def short_circuit(self, conditions: Iterator[Scalar], go_on: str) -> Scalar:
        target = self.target
        result, end = target.variable(), target.fresh("end")
        for condition in conditions:
            target.set(result, target.operate("!=", condition, 0))
            target.jump_unless(target.operate(go_on, condition, 0), end)
        target.label(end)
        return target.get(result)

    def choose(self, test: ast.expr, body: ast.expr, orelse: ast.expr) -> Scalar:
        target = self.target
        result, other, end = target.variable(), target.fresh("else"), target.fresh("end")
        target.jump_unless(self.scalar(test), other)
        target.set(result, self.scalar(body))
        target.jump(end)
        target.label(other)
        target.set(result, self.scalar(orelse))
        target.label(end)
        return target.get(result)

    def call(self, callee: Any, arguments: list[Any]) -> Any:
        target = self.target
        if getattr(callee, "is_helper", False):
            place = target.place
            result = _Call(callee, target).inline(arguments)
            target.place = place
            return result
        if hasattr(callee, "_fields"):
            return dict(zip(callee._fields, arguments, strict=True))
        match callee.name if isinstance(callee, Builtin) else callee.__name__, arguments:
            case "len", [Array(size=size)]:
                return size
            case "int", [value]:
                return _scalar(value)
            case "bool", [value]:
                return target.operate("!=", _scalar(value), 0)
            case "abs", [value]:
                return target.operate("max", _scalar(value), target.operate("-", 0, value))
            case (("min" | "max") as name, [first, *rest]):
                for value in rest:
                    first = target.operate(name, _scalar(first), _scalar(value))
                return first
            case "local", [int(size)]:
                return target.local_array(size)
            case (("prefetch" | "find_byte") as name, [Array() as array, *rest]):
                return getattr(target, name)(array, *map(_scalar, rest))
            case name, [Array() as array, *rest] if name.startswith("atomic_") and array.dtype.itemsize >= 4:
                return target.atomic(name.removeprefix("atomic_"), array, *map(_scalar, rest))
            case name, _ if isinstance(callee, Builtin):
                return target.operate(name, *map(_scalar, arguments))
        raise TypeError(f"cannot call {callee}: it is no helper")


def _scalar(value: Any) -> Scalar:
    if not isinstance(value, Scalar):
        raise TypeError(f"an int is needed, not {value}")
    return value
