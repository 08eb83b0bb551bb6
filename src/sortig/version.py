"""The release number, which manifests record."""

__version__ = "0.2.0"
