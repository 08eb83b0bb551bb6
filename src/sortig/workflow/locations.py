"""Where the workflow's files are: inside the package in a wheel, at the top of a checkout otherwise."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE / "_workflow" if (PACKAGE / "_workflow").is_dir() else PACKAGE.parents[1]

SNAKEFILE = str(ROOT / "workflow" / "Snakefile")
"""For the `snakefile:` of a Snakemake `module`."""
