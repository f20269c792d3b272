import numba
import pytest

from zoo.ops._numba.compiling import compiled


def double(x):
    return 2 * x


@pytest.mark.parametrize("kind", ["*.nbc", "*.nbi"])
def test_a_cut_off_cache_file_is_compiled_again(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert compiled()(double)(2) == 4
    (file,) = tmp_path.rglob(kind)
    file.write_bytes(file.read_bytes()[:40])
    assert compiled()(double)(3) == 6
    again = compiled()(double)
    assert again(4) == 8 and again.stats.cache_hits


def test_with_nowhere_to_write_a_kernel_is_compiled_each_time(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert compiled()(double)(2) == 4
