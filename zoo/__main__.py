"""``python -m zoo``, which is also how ``torchrun -m zoo train ...`` starts."""

import sys

from zoo.cli import main

if __name__ == "__main__":
    sys.exit(main())
