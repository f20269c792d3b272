"""The same as ``zoo diagnose``. See ``--help``."""

import sys

from zoo.cli import main

if __name__ == "__main__":
    sys.exit(main(["diagnose", *sys.argv[1:]]))
