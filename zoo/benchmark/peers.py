"""Other projects that the benchmarks time, which the zoo does not otherwise need."""

from importlib import import_module
from types import ModuleType

from zoo.errors import ZooError


def import_peer(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise ZooError(f'This benchmark needs {error.name}. In a checkout: pip install ".[bench]"') from error
