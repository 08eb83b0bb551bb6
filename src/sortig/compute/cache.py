"""What is costly to work out and safe to lose, kept on disk: compiled kernels, and checksums of files."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from sortig.compute.telemetry import notices

DIGEST_BYTES = 16


def cache_folder() -> Path:
    return Path(os.environ.get("SORTIG_CACHE_DIR") or platformdirs.user_cache_dir("sortig"))


def find_caches_a_home(spare: Path) -> None:
    """Snakemake cannot start without its cache, nor can CuPy compile without its own."""
    usual = Path(platformdirs.user_cache_dir())
    with suppress(OSError):
        usual.mkdir(parents=True, exist_ok=True)
    if not os.access(usual, os.W_OK):
        notices.warning(
            f"{usual}: cannot be written, so caches go to {spare}; XDG_CACHE_HOME sets another place"
        )
        os.environ["XDG_CACHE_HOME"] = str(spare.absolute())
        os.environ.setdefault("CUPY_CACHE_DIR", str(spare.absolute() / "cupy"))


def digest(*parts: object) -> str:
    return _checksum(repr(parts).encode()).hex()


def _checksum(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=DIGEST_BYTES).digest()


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
