import subprocess
import sys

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


@pytest.mark.parametrize("recipe", ["sga_mnist", "gps_zinc", "gps_mnist", "grokformer_custom"])
def test_without_numba_a_model_gives_the_same_result_and_one_message(recipe):
    script = f"""
import sys, zoo, dgl, torch
sys.modules.update(dict.fromkeys(sys.argv[1:]))
torch.manual_seed(0)
model = zoo.create_model("{recipe}", node_features=3, edge_features=0, outputs=2)
g = dgl.graph((range(9), range(1, 10)))
g.ndata["feat"] = torch.randn(10, 3)
model.eval()(g).sum().backward()
print(model(g).sum().item())
"""
    broken, whole = (
        subprocess.run([sys.executable, "-c", script, *lost], capture_output=True, text=True)
        for lost in (["numba"], [])
    )
    assert broken.stderr.count("in place of fused CPU kernels") == 1 and "kernels" not in whole.stderr
    assert float(broken.stdout) == pytest.approx(float(whole.stdout), rel=1e-3, abs=1e-5)
