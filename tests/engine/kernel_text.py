"""Imports kernels from text, which must be in a file for the compiler to read it."""

import importlib.util

PRELUDE = """\
from typing import NamedTuple
from sortig.compute.kernel.language import *
from sortig.compute.kernel.structs import Struct, Structs
"""


def import_text(path, text):
    path.write_text(PRELUDE + text)
    module = importlib.util.module_from_spec(importlib.util.spec_from_file_location(path.stem, path))
    exec(compile(path.read_text(), str(path), "exec"), vars(module))
    return module
