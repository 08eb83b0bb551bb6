"""Compiled kernels on disk, so that a job which finds them there never loads a compiler."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any

import platformdirs

from sortig.kernel.arguments import signature
from sortig.kernel.language import Builtin, Kernel

DIGEST_BYTES = 16


def digest(*parts: object) -> str:
    return _checksum(repr(parts).encode()).hex()


def _checksum(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=DIGEST_BYTES).digest()


@cache
def _compiler_digest() -> str:
    return digest(*(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


@cache
def _function_digest(function: Any) -> str:
    """Covers the function's code and the constants, records and helpers that it names."""
    code = function.__code__
    used: list[object] = []
    for value in map(function.__globals__.get, code.co_names):
        if getattr(value, "is_helper", False) and value is not function:
            used.append(_function_digest(value))
        elif isinstance(value, Integral | tuple | Builtin):
            used.append(value)
        else:
            used.append(getattr(value, "_fields", None))
    return digest(code.co_code, code.co_consts, code.co_names, code.co_varnames, used)


def symbol(kernel: Kernel, *variant: object) -> str:
    """A name that changes whenever the compiled code would."""
    unique = digest(_compiler_digest(), _function_digest(kernel.function), signature(kernel), variant)
    return f"{kernel.name}_{unique}"


def cached(name: str, build: Callable[[], bytes]) -> bytes:
    folder = Path(os.environ.get("SORTIG_CACHE_DIR") or platformdirs.user_cache_dir("sortig"))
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
