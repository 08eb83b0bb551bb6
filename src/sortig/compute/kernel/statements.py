"""Walks a kernel's statements and tells a target what to write. Both backends share every decision."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sortig.compute.kernel.arguments import Dtypes, Parameter, signature
from sortig.compute.kernel.expressions import Expressions
from sortig.compute.kernel.language import Kernel, unrolled
from sortig.compute.kernel.operations import copy_struct
from sortig.compute.kernel.scope import Bindings, Scope, common
from sortig.compute.kernel.source import definition
from sortig.compute.kernel.structs import is_struct_class
from sortig.compute.kernel.target import (
    Cell,
    Record,
    Scalar,
    StructArray,
    StructAt,
    Target,
    common_type,
    scalar,
)


class KernelError(Exception):
    """A kernel steps outside the language."""


def lower(kernel: Kernel, dtypes: Dtypes, target: Target) -> None:
    code = kernel.function.__code__
    target.place = f"{code.co_filename}:{code.co_firstlineno}"
    arguments = _parameter(signature(kernel), iter(dtypes), target).fields
    try:
        _Call(kernel.function, target, callers=()).compile({code.co_varnames[0]: target.item()} | arguments)
    except (TypeError, ValueError, KeyError, AttributeError, ArithmeticError) as error:
        raise KernelError(f"{target.place}: {error}") from error


def _parameter(parameter: Parameter, dtypes: Iterator[np.dtype], target: Target) -> Any:
    if parameter.fields is not None:
        fields = {part.name: _parameter(part, dtypes, target) for part in parameter.fields}
        return Record(fields, parameter.record)
    if not parameter.dtypes:
        return target.scalar_parameter()
    array = target.array_parameter(next(dtypes))
    if parameter.struct is None:
        return array
    return StructAt(array, parameter.struct, 0) if parameter.single else StructArray(array, parameter.struct)


@dataclass
class _Loop:
    again: str
    end: str
    breaks: list[Bindings] = field(default_factory=list)


class _Call:
    """One inlined call."""

    def __init__(self, function: Any, target: Target, callers: tuple[Any, ...]) -> None:
        if function in callers:
            raise TypeError(f"`{function.__name__}` calls itself, so it cannot be inlined")
        self.function, self.target, self.callers = function, target, callers
        self.scope = Scope(function, target)
        self.expressions = Expressions(self.scope, target, self.inline)
        self.loops: list[_Loop] = []
        self.shapes: list[Any] = []
        """What each return gives, with 0 for every int."""
        self.results: list[str] = []
        self.returned: list[list[Scalar]] = []
        self.end = target.fresh("return")

    def inline(self, helper: Any, arguments: dict[str, Any]) -> Any:
        place = self.target.place
        result = _Call(helper, self.target, (*self.callers, self.function)).compile(arguments)
        self.target.place = place
        return result

    def compile(self, arguments: dict[str, Any]) -> Any:
        node = definition(self.function)
        if node.args.vararg or node.args.kwarg:
            raise TypeError(f"`{node.name}` must name each of its parameters")
        for name, value in arguments.items():
            self.scope.bind(name, value)
        self.block(node.body)
        if self.scope.bindings is not None:
            self.leave(None)
        self.target.label(self.end)
        types = (common_type(*values) for values in zip(*self.returned, strict=True))
        results = map(self.target.cast, map(self.target.get, self.results), types)
        return _filled(self.shapes[0], results) if self.shapes else None

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if self.scope.bindings is not None:
                self.target.place = f"{self.function.__code__.co_filename}:{statement.lineno}"
                self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        target, expressions = self.target, self.expressions
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case ast.Expr(value):
                expressions.value(value)
            case ast.Assign([ast.Subscript() as place], ast.Call(callee) as value) if is_struct_class(
                expressions.global_object(callee)
            ):
                struct = expressions.value(value)
                copy_struct(target, expressions.reference(place), struct)
            case ast.Assign(places, value):
                result = expressions.value(value)
                for destination in places:
                    self.assign(destination, result)
            case ast.AnnAssign(place, _, ast.expr() as value):
                self.assign(place, expressions.value(value))
            case ast.AugAssign(ast.Name(name), operator, value):
                old = self.scope.read(name)
                self.scope.bind(name, expressions.operate(operator, old, expressions.value(value)))
            case ast.AugAssign(place, operator, value):
                cell = self.cell(place)
                old = target.load(cell.array, cell.index)
                new = expressions.operate(operator, old, expressions.value(value))
                target.store(cell.array, cell.index, new)
            case ast.If(test, body, orelse):
                self.branch(test, body, orelse)
            case ast.While(test, body, []):
                self.while_loop(test, body)
            case ast.For(place, ast.Call(callee, bounds, []), body, []) if (
                expressions.global_object(callee) is range and 1 <= len(bounds) <= 3
            ):
                self.for_range(place, [expressions.value(bound) for bound in bounds], body)
            case ast.For(place, ast.Call(callee, [count], []), body, []) if (
                expressions.global_object(callee) is unrolled
            ):
                self.for_unrolled(place, expressions.value(count), body)
            case ast.Continue():
                self.jump(self.loops[-1].again)
            case ast.Break():
                self.loops[-1].breaks.append(self.scope.bindings)
                self.jump(self.loops[-1].end)
            case ast.Return(value):
                self.leave(None if value is None else expressions.value(value))
            case ast.While(orelse=[_, *_]) | ast.For(orelse=[_, *_]):
                raise TypeError("a loop takes no `else`")
            case _:
                raise TypeError(f"cannot compile `{ast.unparse(node).splitlines()[0]}`")

    def jump(self, label: str) -> None:
        self.target.jump(label)
        self.scope.bindings = None

    def branch(self, test: ast.expr, body: list[ast.stmt], orelse: list[ast.stmt]) -> None:
        target, scope = self.target, self.scope
        other, end, before = target.fresh("else"), target.fresh("end"), scope.bindings
        target.jump_unless(self.expressions.scalar(test), other)
        self.block(body)
        target.jump(end)
        after_body, scope.bindings = scope.bindings, before
        target.label(other)
        self.block(orelse)
        target.label(end)
        scope.bindings = common(after_body, scope.bindings)

    def while_loop(self, test: ast.expr, body: list[ast.stmt]) -> None:
        target, before = self.target, self.scope.bindings
        loop = _Loop(target.fresh("while"), target.fresh("end"))
        target.label(loop.again)
        condition = self.expressions.scalar(test)
        if isinstance(condition, str) or not condition:
            loop.breaks.append(before)
            target.jump_unless(condition, loop.end)
        self.loop_body(loop, body)
        target.jump(loop.again)
        target.label(loop.end)

    def for_range(self, place: ast.expr, bounds: list[Any], body: list[ast.stmt]) -> None:
        target = self.target
        if any(bound != scalar(bound) for bound in bounds):
            raise TypeError("the bounds of a range must fit an int64")
        start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        if step == 0:
            raise TypeError("the step of a range is 0")
        if isinstance(step, str):
            target.require("!=", step, 0, "range step is 0")
        counter, test = target.variable(common_type(start, stop, step)), target.fresh("for")
        loop = _Loop(target.fresh("next"), target.fresh("end"), [self.scope.bindings])
        target.set(counter, start)
        target.label(test)
        current = target.get(counter)
        target.jump_unless(self.precedes(current, stop, step), loop.end)
        self.assign(place, current)
        self.loop_body(loop, body)
        target.label(loop.again)
        following = target.operate("+", current, step)
        if step not in (1, -1) and target.checked:
            target.require("!=", self.precedes(current, following, step), 0, "range steps past int64")
        target.set(counter, following)
        target.jump(test)
        target.label(loop.end)

    def for_unrolled(self, place: ast.expr, count: Any, body: list[ast.stmt]) -> None:
        leaves = (isinstance(node, ast.Break | ast.Continue) for own in body for node in ast.walk(own))
        if not isinstance(count, int) or any(leaves):
            raise TypeError("`unrolled` takes a constant, and its loop no `break` or `continue`")
        for value in range(count):
            if self.scope.bindings is not None:
                self.assign(place, value)
                self.block(body)

    def precedes(self, value: Scalar, other: Scalar, step: Scalar) -> Scalar:
        """Whether `value` comes before `other` in the direction of `step`."""
        target = self.target
        if isinstance(step, int):
            return target.operate("<" if step > 0 else ">", value, other)
        rising, falling = (
            target.operate("&", target.operate(sign, 0, step), target.operate(sign, value, other))
            for sign in "<>"
        )
        return target.operate("|", rising, falling)

    def loop_body(self, loop: _Loop, body: list[ast.stmt]) -> None:
        self.loops.append(loop)
        self.block(body)
        self.loops.pop()
        self.scope.bindings = common(*loop.breaks)

    def leave(self, result: Any) -> None:
        values = _ints_in(result)
        self.shapes.append(_filled(result, iter([0] * len(values))))
        if self.shapes[-1] != self.shapes[0]:
            raise TypeError(
                f"`{self.function.__name__}` does not return the same kind of value on every path"
            )
        self.returned.append(values)
        self.results = self.results or [self.target.variable() for _ in values]
        for variable, value in zip(self.results, values, strict=True):
            self.target.set(variable, value)
        self.jump(self.end)

    def assign(self, place: ast.expr, value: Any) -> None:
        match place:
            case ast.Name(name):
                self.scope.bind(name, value)
            case ast.Tuple(places):
                parts = tuple(value.fields.values()) if isinstance(value, Record) else value
                if not isinstance(parts, tuple) or len(parts) != len(places):
                    raise TypeError(f"`{ast.unparse(place)}` needs {len(places)} values")
                for destination, part in zip(places, parts, strict=True):
                    self.assign(destination, part)
            case _:
                cell = self.cell(place)
                self.target.store(cell.array, cell.index, scalar(value))

    def cell(self, place: ast.expr) -> Cell:
        found = self.expressions.reference(place)
        if isinstance(found, StructAt):
            raise TypeError(f"`{ast.unparse(place)}` takes only a new struct; `copy_from` copies another")
        if not isinstance(found, Cell):
            raise TypeError(f"cannot assign to `{ast.unparse(place)}`")
        return found


def _ints_in(result: Any) -> list[Scalar]:
    """A helper returns None, an int, or a tuple or record of those."""
    if isinstance(result, Record):
        result = tuple(result.fields.values())
    if isinstance(result, tuple):
        return [value for part in result for value in _ints_in(part)]
    return [] if result is None else [scalar(result)]


def _filled(result: Any, ints: Iterator[Scalar]) -> Any:
    """The same shape, with other ints."""
    if isinstance(result, Record):
        return Record({name: _filled(part, ints) for name, part in result.fields.items()}, result.kind)
    if isinstance(result, tuple):
        return tuple(_filled(part, ints) for part in result)
    return None if result is None else next(ints)
