"""The names of one inlined call, and which of them are sure to have a value."""

import builtins
from collections import ChainMap
from dataclasses import dataclass
from typing import Any

from sortig.compute.kernel.target import Narrow, Scalar, Target, common_type, scalar

Bindings = dict[str, Any] | None
"""The names that are assigned on every path to a line. None where no path leads."""


@dataclass(frozen=True)
class Variable:
    name: str


def common(*paths: Bindings) -> Bindings:
    """The bindings where paths meet."""
    live = [path for path in paths if path is not None]
    if not live:
        return None
    return {name: value for name, value in live[0].items() if all(path.get(name) is value for path in live)}


class Scope:
    def __init__(self, function: Any, target: Target) -> None:
        self._function, self._target = function, target
        self._variables: dict[str, Variable] = {}
        self.bindings: Bindings = {}
        """Replaced and never changed, so that a branch can keep an earlier one."""

    def is_local(self, name: str) -> bool:
        return name in self._function.__code__.co_varnames

    def read_global(self, name: str) -> Any:
        return ChainMap(self._function.__globals__, vars(builtins))[name]

    def read(self, name: str) -> Any:
        if not self.bindings or name not in self.bindings:
            raise TypeError(f"`{name}` is not assigned on every path to here, or to different arrays")
        value = self.bindings[name]
        return self._target.get(value.name) if isinstance(value, Variable) else value

    def bind(self, name: str, value: Any) -> None:
        bindings = self.bindings or {}
        if name in bindings and not (isinstance(bindings[name], Variable) and isinstance(value, Scalar)):
            raise TypeError(f"`{name}` is assigned again, which only an int can be")
        if isinstance(value, Scalar):
            if name not in self._variables:
                self._variables[name] = Variable(self._target.variable(common_type(scalar(value))))
            held = self._variables[name].name
            if isinstance(held, Narrow) and common_type(held, scalar(value)) is None:
                raise TypeError(f"`{name}` holds {held.dtype}, so what it is given must be cast to that")
            self._target.set(self._variables[name].name, scalar(value))
            value = self._variables[name]
        self.bindings = bindings | {name: value}
