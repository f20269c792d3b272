import dgl.nn
import pytest
import torch

from zoo.errors import ZooError
from zoo.training import device as devices
from zoo.training.device import choose_device


@pytest.fixture
def gpus(monkeypatch):
    def pretend(count):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 0))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_80"])
        monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)

    return pretend


def test_the_default_is_this_process_s_gpu_if_there_is_one(gpus, monkeypatch):
    gpus(0)
    assert choose_device() == torch.device("cpu")
    gpus(2)
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert choose_device() == torch.device("cuda:1")


@pytest.mark.parametrize(
    ("count", "name", "message"), [(0, "cuda", "no GPU"), (1, "cuda:1", "GPU 1"), (0, "gpu", "expected")]
)
def test_a_device_that_is_not_there(gpus, count, name, message):
    gpus(count)
    with pytest.raises(ZooError, match=message):
        choose_device(name)


def test_dgl_layers_fall_back_to_the_cpu_and_say_so(gpus, monkeypatch, caplog):
    gpus(1)
    monkeypatch.setattr(devices, "_dgl_reaches", lambda device: False)
    assert choose_device("cuda", torch.nn.Linear(1, 1)).type == "cuda"
    assert choose_device("cuda", torch.nn.Sequential(dgl.nn.GraphConv(1, 1))).type == "cpu"
    assert "GraphConv is a layer of dgl.nn" in caplog.text
