"""Install the zoo beside the torch, DGL and NumPy that this Python already has. Arguments go to pip.

A plain ``pip install .`` would replace those with the pinned set in setup.cfg.
"""

import configparser
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
KEPT = ("torch", "dgl", "numpy")


def main() -> int:
    try:
        kept = {name: metadata.version(name) for name in KEPT}
    except metadata.PackageNotFoundError as error:
        sys.exit(f"{error.name} is not installed for {sys.executable}. Install it first, or use `pip install .`")
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    requirements = setup["options"]["install_requires"].splitlines()
    others = [line for line in requirements if re.split("[<>=]", line)[0] not in (*KEPT, "torchdata", "triton", "")]
    pip = [sys.executable, "-m", "pip", "install", *sys.argv[1:]]
    return subprocess.call([*pip, *others, f"numpy=={kept['numpy']}"]) or subprocess.call(
        [*pip, "--no-deps", "--editable", str(ROOT)]
    )


if __name__ == "__main__":
    sys.exit(main())
