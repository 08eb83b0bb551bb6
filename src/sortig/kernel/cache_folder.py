"""Where compiled kernels are kept. The workflow asks too, so this imports little."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("SORTIG_CACHE_DIR") or platformdirs.user_cache_dir("sortig"))
