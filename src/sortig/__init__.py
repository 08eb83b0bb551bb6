"""Sorts every substring of a DNA dataset, for an index, k-mer counts, assemblies, depths and alignments."""

import lazy_loader

# Every job imports this package, so each name of `__init__.pyi` is imported only when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
