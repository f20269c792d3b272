"""The same as ``zoo plot``. See ``--help``."""

import sys

from zoo.cli import main

if __name__ == "__main__":
    sys.exit(main(["plot", *sys.argv[1:]]))
