import threading

import pytest
import torch

from zoo import cache


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    return []


def squares(builds, *key):
    def build():
        builds.append(key)
        return {"squares": torch.arange(100.0).square(), "none": torch.empty(0, 2)}

    assert cache.cached_tensors("squares", key, build)["squares"][9] == 81


def test_an_entry_is_reused_until_its_file_or_settings_change(builds, tmp_path):
    source = tmp_path / "edges.txt"
    for text, setting, total in [("0 1", 1, 1), ("0 1", 1, 1), ("0 2", 1, 2), ("0 2", 2, 3), ("0 1", 1, 3)]:
        source.write_text(text)
        squares(builds, source, {"setting": setting})
        assert len(builds) == total


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-1] + b"\1", lambda b: b""])
def test_a_damaged_entry_is_rebuilt(builds, damage):
    squares(builds)
    (entry,) = cache.cache_folder().rglob("*.safetensors")
    entry.write_bytes(damage(entry.read_bytes()))
    squares(builds)
    squares(builds)
    assert len(builds) == 2


def test_runs_that_share_the_cache_build_once(builds):
    runs = [threading.Thread(target=squares, args=(builds,)) for _ in range(4)]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert len(builds) == 1


def test_a_cache_that_cannot_be_written_only_costs_time(builds, tmp_path, caplog):
    (tmp_path / "cache").write_text("a file where the folder should be")
    squares(builds)
    assert "Cannot write to the cache" in caplog.text
