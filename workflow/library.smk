# A checkout runs its own library, installed or not.

import os
import sys
from pathlib import Path

if (library := Path(str(workflow.current_basedir)).parent / "src").joinpath("sortig").is_dir():
    sys.path.insert(0, str(library))
    os.environ.update(PYTHONPATH=os.pathsep.join(filter(None, [str(library), os.environ.get("PYTHONPATH")])))
