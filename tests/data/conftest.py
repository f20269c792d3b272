import pytest


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    """An empty data folder and an empty cache, with downloads forbidden."""
    monkeypatch.setenv("ZOO_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ZOO_OFFLINE", "1")
    (tmp_path / "data").mkdir()
    return tmp_path / "data"
