"""The same as ``zoo predict``. See ``--help``."""

import sys

from zoo.cli import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
