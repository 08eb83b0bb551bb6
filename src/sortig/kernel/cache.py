"""Compiled kernels on disk, so that a job which finds them there never loads a compiler."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any

from sortig.kernel.arguments import signature
from sortig.kernel.cache_folder import cache_folder
from sortig.kernel.language import MAX_ATTRIBUTES, Builtin, Kernel, is_helper, is_record_class
from sortig.kernel.source import code_facts
from sortig.kernel.structs import is_struct_class

DIGEST_BYTES = 16


def digest(*parts: object) -> str:
    return _checksum(repr(parts).encode()).hex()


def _checksum(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=DIGEST_BYTES).digest()


@cache
def _compiler_digest() -> str:
    return digest(*(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


_digests: dict[Any, str] = {}


def _function_digest(function: Any, callers: tuple[Any, ...] = ()) -> str:
    """Covers the function's code and defaults, and the constants, classes and helpers that it names."""
    if function in callers:
        return ""
    if function not in _digests:
        code, known = function.__code__, function.__globals__
        names = code.co_names
        used = [
            (name, _describe(known[name], names, (*callers, function), MAX_ATTRIBUTES))
            for name in names
            if name in known
        ]
        _digests[function] = digest(code_facts(code), function.__defaults__, function.__kwdefaults__, used)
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


def cached(name: str, build: Callable[[], bytes]) -> bytes:
    folder = cache_folder()
    with suppress(OSError):
        stored = (folder / name).read_bytes()
        # Jobs on several nodes may write an entry at once, or be killed as they do.
        if stored[:DIGEST_BYTES] == _checksum(stored[DIGEST_BYTES:]):
            return stored[DIGEST_BYTES:]
    code = build()
    # Compute nodes may see a read-only home.
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(_checksum(code) + code)
    return code
