"""Names for compiled kernels in the cache, so that a job which finds them there never loads a compiler."""

from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any

from sortig.compute.cache import digest
from sortig.compute.kernel.arguments import signature
from sortig.compute.kernel.language import MAX_ATTRIBUTES, Builtin, Kernel, is_helper, is_record_class
from sortig.compute.kernel.source import code_facts
from sortig.compute.kernel.structs import is_struct_class


@cache
def _compiler_digest() -> str:
    return digest(*(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


_digests: dict[Any, str] = {}


def _function_digest(function: Any, callers: tuple[Any, ...] = ()) -> str:
    """Covers the function's code, line and defaults, and the constants, classes and helpers that it names."""
    if function in callers:
        return ""
    if function not in _digests:
        code, known = function.__code__, function.__globals__
        names = code.co_names
        chain = (*callers, function)
        used = [(own, _describe(known[own], names, chain, MAX_ATTRIBUTES)) for own in names if own in known]
        defaults = function.__defaults__, function.__kwdefaults__
        _digests[function] = digest(code_facts(code), code.co_firstlineno, defaults, used)
    return _digests[function]


def _describe(value: Any, names: tuple[str, ...], callers: tuple[Any, ...], depth: int) -> object:
    """Any of `names` may be an attribute that the function reads."""
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Builtin):
        return value
    if is_helper(value):
        return _function_digest(value, callers)
    if is_record_class(value):
        return value._fields, value._field_defaults
    if is_struct_class(value):
        return value.FIELDS
    if not depth:
        return None
    found = [name for name in names if hasattr(value, name)]
    builtin = value.__name__ if getattr(value, "__module__", None) == "builtins" else None
    return builtin, [(name, _describe(getattr(value, name), names, callers, depth - 1)) for name in found]


def symbol(kernel: Kernel, *variant: object) -> str:
    """A name that changes whenever the compiled code would."""
    parameters = signature(kernel)
    structs = [array.struct.FIELDS for array in parameters.arrays() if array.struct]
    unique = digest(_compiler_digest(), _function_digest(kernel.function), parameters, structs, variant)
    return f"{kernel.name}_{unique}"
