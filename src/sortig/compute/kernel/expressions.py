"""Compiles expressions, in the order in which Python evaluates them."""

import ast
import inspect
from collections.abc import Callable, Iterator
from functools import cache
from numbers import Integral
from typing import Any

from sortig.compute.kernel import operations
from sortig.compute.kernel.language import MAX_ATTRIBUTES, Builtin, int32, is_helper, is_record_class, uint32
from sortig.compute.kernel.operations import operate
from sortig.compute.kernel.scope import Scope
from sortig.compute.kernel.structs import is_struct_class
from sortig.compute.kernel.target import Cell, Record, Scalar, StructAt, Target, common_type, exact, scalar

OPERATIONS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.Eq: "==",
    ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip
UNARY_OPERATIONS = {ast.UAdd: ("+", 0), ast.USub: ("-", 0), ast.Invert: ("^", -1), ast.Not: ("==", 0)}
"""Each as a binary operation and its left operand."""

_signature = cache(inspect.signature)


class Expressions:
    def __init__(self, scope: Scope, target: Target, inline: Callable[[Any, dict[str, Any]], Any]) -> None:
        """`inline` compiles a helper's body, given its arguments by name."""
        self._scope, self._target, self._inline = scope, target, inline

    def scalar(self, node: ast.expr) -> Scalar:
        return scalar(self.value(node))

    def value(self, node: ast.expr) -> Any:
        found = self.reference(node)
        return self._target.load(found.array, found.index) if isinstance(found, Cell) else found

    def operate(self, operator: ast.AST, left: Any, right: Any) -> Scalar:
        if type(operator) not in OPERATIONS:
            raise TypeError(f"kernels lack the operator {type(operator).__name__}")
        return operate(self._target, OPERATIONS[type(operator)], left, right)

    def global_object(self, node: ast.expr) -> Any:
        """What a module's name, or an attribute of one, stands for; None for any other expression."""
        match node:
            case ast.Name(name) if not self._scope.is_local(name):
                return self._scope.read_global(name)
            case ast.Attribute(owner, name) if (found := self.global_object(owner)) is not None:
                if ast.unparse(node).count(".") > MAX_ATTRIBUTES:
                    raise TypeError(f"`{ast.unparse(node)}` lies too deep; import it by name")
                return getattr(found, name)
        return None

    def reference(self, node: ast.expr) -> Any:
        """The value, but a Cell is not yet loaded."""
        if (found := self.global_object(node)) is not None:
            return found if is_struct_class(found) or found is int32 or found is uint32 else _constant(found)
        match node:
            case ast.Constant(value):
                return _constant(value)
            case ast.Name(name):
                return self._scope.read(name)
            case ast.Tuple(parts):
                return tuple(map(self.value, parts))
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner), name)
            case ast.Subscript(owner, ast.Slice(lower, upper, None)):
                whole, start = self.value(owner), self.scalar(lower) if lower else 0
                return operations.part(self._target, whole, start, self.scalar(upper) if upper else None)
            case ast.Subscript(owner, index):
                return operations.element(self._target, self.value(owner), self.scalar(index))
            case ast.BinOp(left, operator, right):
                return self.operate(operator, self.value(left), self.value(right))
            case ast.UnaryOp(operator, operand):
                return operate(self._target, *UNARY_OPERATIONS[type(operator)], self.value(operand))
            case ast.Compare(left, [operator], [right]):
                return self.operate(operator, self.value(left), self.value(right))
            case ast.Compare(left, operators, rights):
                return self._short_circuit(self._comparisons(left, operators, rights), "!=")
            case ast.BoolOp(operator, operands):
                go_on = "!=" if isinstance(operator, ast.And) else "=="
                return self._short_circuit(map(self.scalar, operands), go_on)
            case ast.IfExp(test, ast.Tuple(chosen), ast.Tuple(others)):
                return self._choose(test, chosen, others)
            case ast.IfExp(test, body, orelse):
                return self._choose(test, [body], [orelse])[0]
            case ast.Call(ast.Attribute(owner, "copy_from"), [source], []):
                operations.copy_struct(self._target, self.value(owner), self.value(source))
                return None
            case ast.Call():
                return self._call(node)
        raise TypeError(f"cannot compile `{ast.unparse(node)}`")

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, StructAt):
            return operations.field(self._target, owner, name)
        if isinstance(owner, Record) and name in owner.fields:
            return owner.fields[name]
        raise TypeError(f"there is no field `{name}`")

    def _comparisons(self, first: ast.expr, operators: list[Any], rest: list[ast.expr]) -> Iterator[Scalar]:
        left = exact(self.value(first))
        for operator, operand in zip(operators, rest, strict=True):
            right = self.value(operand)
            yield self.operate(operator, left, right)
            left = right

    def _short_circuit(self, operands: Iterator[Scalar], go_on: str) -> Scalar:
        """The first operand that ends the evaluation, or the last."""
        target = self._target
        result, end = target.variable(), target.fresh("end")
        for operand in operands:
            target.set(result, operand)
            target.jump_unless(target.operate(go_on, operand, 0), end)
        target.label(end)
        return target.get(result)

    def _choose(self, test: ast.expr, chosen: list[ast.expr], others: list[ast.expr]) -> tuple[Scalar, ...]:
        target, branches = self._target, []
        results, other, end = [target.variable() for _ in chosen], target.fresh("else"), target.fresh("end")
        target.jump_unless(self.scalar(test), other)
        for parts, following in (chosen, other), (others, end):
            branches.append(values := list(map(self.scalar, parts)))
            for result, value in zip(results, values, strict=True):
                target.set(result, value)
            target.jump(end)
            target.label(following)
        types = map(common_type, *branches)
        return tuple(map(target.cast, map(target.get, results), types))

    def _call(self, node: ast.Call) -> Any:
        if (callee := self.global_object(node.func)) is None:
            raise TypeError(f"cannot call `{ast.unparse(node.func)}`: it is a local name, or no helper")
        if any(keyword.arg is None for keyword in node.keywords):
            raise TypeError("cannot unpack arguments with `**`")
        is_atomic = isinstance(callee, Builtin) and callee.is_atomic
        arguments = [
            self.reference(argument) if is_atomic and not position else self.value(argument)
            for position, argument in enumerate(node.args)
        ]
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        if is_helper(callee):
            return self._inline(callee, _by_name(callee, arguments, keywords))
        if is_record_class(callee):
            return Record(_by_name(callee, arguments, keywords), callee)
        if is_struct_class(callee):
            if arguments:
                raise TypeError(f"`{callee.__name__}` takes only keywords")
            return operations.new_struct(self._target, callee, keywords)
        if keywords:
            raise TypeError(f"`{ast.unparse(node.func)}` is no helper or record, and takes no keywords")
        if isinstance(callee, Builtin):
            return operations.call_builtin(self._target, callee, arguments)
        return operations.call_python_builtin(self._target, callee, arguments)


def _constant(value: object) -> int:
    if not isinstance(value, Integral):
        raise TypeError(f"a constant must be an int, not {type(value).__name__}")
    return int(value)


def _by_name(callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    signature = _signature(callee)
    given = signature.bind(*arguments, **keywords).arguments
    return {
        name: given[name] if name in given else _constant(parameter.default)
        for name, parameter in signature.parameters.items()
    }
