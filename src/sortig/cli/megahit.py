"""MEGAHIT's options that are no config key, and those that sortig refuses."""

import argparse
import math
import os
from pathlib import Path
from typing import Any

from sortig.cli.arguments import positive
from sortig.compute.limits import host_memory
from sortig.errors import SortigError

PRESETS: dict[str, dict[str, Any]] = {
    "meta-sensitive": {"assembly_min_count": 1, "k_list": [21, *range(29, 130, 10), 141]},
    "meta-large": {"assembly_min_count": 1, "k_list": list(range(27, 128, 10))},
}
K_MIN, K_MAX, K_STEP = 21, 141, 10
"""What MEGAHIT takes when only some of the three are given."""
REFUSED = {
    "--no-mercy": "rare k-mers are kept wherever reads join them to the graph, and that has no switch",
    "--bubble-level --merge-level": "--variants chooses whether bubbles are merged",
    "--prune-level --prune-depth --disconnect-ratio --low-local-ratio --no-low-local --max-tip-len "
    "--cleaning-rounds": "the graph is cleaned by other rules; --min-contig-depth drops shallow contigs",
    "--no-local": "there is no local assembly to switch off",
    "--kmin-1pass --mem-flag": "the work is cut to fit the memory, which -m and --gpu-memory limit",
    "--no-hw-accel --cpu-only --use-gpu": "--backend chooses the hardware",
    "--gpu-mem": "--gpu-memory limits the GPU's memory",
    "--keep-tmp-files": "the contigs of each k are never written",
    "-f --force": "an existing OUTDIR is used as it is, and only results that are out of date are replaced",
    "-l --max-read-len": "the read length comes from the reads",
    "--verbose": "the details are always in OUTDIR/NAME/logs",
    "--test": "`sortig doctor` checks the installation",
    "-v --version": "`sortig --version` prints the version",
}


class _Refuse(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, _: Any, __: Any, option: str | None = None) -> None:
        parser.exit(2, f"sortig: error: MEGAHIT's {option} does not apply here: {self.const}\n")


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("more of MEGAHIT's options")
    group.add_argument("--presets", choices=PRESETS, help="sets --k-list and --min-count, unless given")
    for name, default in ("min", K_MIN), ("max", K_MAX), ("step", K_STEP):
        group.add_argument(
            f"--k-{name}", type=positive, metavar="K", help=f"sets --k-list (default: {default})"
        )
    group.add_argument("--out-prefix", metavar="NAME", help="as --name, and links OUTDIR/NAME.contigs.fa")
    group.add_argument("-m", "--memory", type=_memory, help="host memory: a share up to 1, or bytes")
    group.add_argument("--continue", dest="resume", action="store_true", help="with OUTDIR's last options")
    for flags, reason in REFUSED.items():
        group.add_argument(*flags.split(), nargs="?", action=_Refuse, const=reason, help=argparse.SUPPRESS)


def _memory(text: str) -> int:
    try:
        if 0 < (value := float(text)) < math.inf:
            return int(value * host_memory().total if value <= 1 else value)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is no share from 0 to 1, and no number of bytes such as 8e9")


def k_range(args: argparse.Namespace) -> dict[str, list[int]]:
    """As in MEGAHIT, these options win over --k-list, and the last step may be short."""
    if not (args.k_min or args.k_max or args.k_step):
        return {}
    least, most, step = args.k_min or K_MIN, args.k_max or K_MAX, args.k_step or K_STEP
    if least > most or least % 2 == 0 or most % 2 == 0 or step % 2:
        raise SortigError(
            f"--k-min {least} and --k-max {most} must be odd and in order, and --k-step {step} must be even"
        )
    return {"k_list": [*range(least, most, step), most]}


def link_contigs(outdir: Path, name: str) -> None:
    """Link from where MEGAHIT would put them. It is made first, so that --continue need not know of it."""
    link, target = outdir / f"{name}.contigs.fa", f"{name}/contigs.fa"
    if not os.path.lexists(link):
        outdir.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
    elif not link.is_symlink() or os.readlink(link) != target:
        raise SortigError(f"{link}: was not made by sortig; move it away, or give another --out-prefix")
