import configparser
from pathlib import Path

import zoo
import zoo.nn
import zoo.transforms

ROOT = Path(__file__).parents[1]


def test_every_block_imports_from_zoo_and_from_its_package():
    for package in zoo.nn, zoo.transforms:
        assert all(getattr(zoo, name) is getattr(package, name) for name in package.__all__)
        inside = {name for name in zoo.__all__ if getattr(zoo, name).__module__.startswith(package.__name__)}
        assert inside <= set(package.__all__)


def test_the_wheel_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "zoo").rglob("__init__.py")}
    assert set(setup["options"]["packages"].split()) == found | {"zoo.recipes"}
