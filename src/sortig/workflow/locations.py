"""Where the workflow's files are: inside the package in a wheel, at the top of a checkout otherwise."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
IS_CHECKOUT = not (PACKAGE / "_workflow").is_dir()
ROOT = PACKAGE.parents[1] if IS_CHECKOUT else PACKAGE / "_workflow"

SNAKEFILE = str(ROOT / "workflow" / "Snakefile")
"""For the `snakefile:` of a Snakemake `module`."""
