import pytest
import safetensors.torch
import torch

from zoo.errors import ZooError
from zoo.training.checkpoint import load_checkpoint, save_checkpoint

TENSORS = {
    "w": torch.arange(6.0).view(2, 3).T,
    "n": torch.tensor(3),
    "half": torch.ones(2).bfloat16(),
    "e": torch.ones(0),
}


def test_round_trip(tmp_path):
    save_checkpoint(tmp_path / "c", TENSORS | {"tied": TENSORS["w"]}, {"names": ["é"]})
    tensors, facts = load_checkpoint(tmp_path / "c")
    torch.testing.assert_close(tensors, TENSORS | {"tied": TENSORS["w"]})
    assert facts == {"zoo_format": 2, "names": ["é"]}


def test_damage_anywhere_is_noticed(tmp_path):
    save_checkpoint(tmp_path / "c", TENSORS, {"epoch": 7})
    good = (tmp_path / "c").read_bytes()
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(0, len(good), 3)]
    for damaged in [b"", good[:-1], good[:20], *flipped]:
        (tmp_path / "c").write_bytes(damaged)
        with pytest.raises(ZooError):
            load_checkpoint(tmp_path / "c")


@pytest.mark.parametrize(("metadata", "message"), [(None, "not written by"), ({"zoo_format": "3"}, "newer release")])
def test_foreign_and_newer_files_are_explained(tmp_path, metadata, message):
    safetensors.torch.save_file({"w": torch.ones(1)}, tmp_path / "c", metadata)
    with pytest.raises(ZooError, match=message):
        load_checkpoint(tmp_path / "c")
