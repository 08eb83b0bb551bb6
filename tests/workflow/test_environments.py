"""A job in a conda environment has only what that lists."""

import re
import subprocess
import sys
from importlib.metadata import packages_distributions

import pytest
import yaml
from runs import CHECKOUT

IMPORTS = """
import re, sys
before = set(sys.modules)
for script in sys.argv[1:]:
    exec("".join(re.findall(r"(?m)^(?:from|import) .*\\n", open(script).read())))
print(*{name.partition(".")[0] for name in sys.modules.keys() - before})
"""


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_an_environment_lists_what_the_scripts_import(name):
    scripts = [path for path in (CHECKOUT / "scripts").glob("*.py") if "snakemake" in path.read_text()]
    modules = subprocess.check_output([sys.executable, "-c", IMPORTS, *scripts], text=True).split()
    providers = packages_distributions()
    needed = {package.lower() for module in modules for package in providers.get(module, [])} - {"sortig"}
    listed = yaml.safe_load((CHECKOUT / "envs" / f"{name}.yaml").read_text())["dependencies"]
    assert "numpy" in needed
    assert needed <= {re.sub(r"^python-| .*", "", line) for line in listed}
