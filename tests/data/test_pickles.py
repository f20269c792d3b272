import collections
import io
import pickle

import numpy as np
import pytest
import scipy.sparse
import torch

from zoo.data.io.pickles import load_pickle, load_torch


@pytest.mark.parametrize("protocol", range(6))
def test_data_comes_back_as_it_was(protocol):
    matrix, tensor = scipy.sparse.random(4, 5, 0.5, "csr", random_state=0), torch.arange(24).reshape(4, 6)[1:, ::2].T
    content = [np.asfortranarray(np.eye(2, 3)), np.float32(2), matrix, collections.defaultdict(list, {1: [2]}), tensor]
    array, scalar, sparse, lists, strided = load_pickle(io.BytesIO(pickle.dumps(content, protocol)))
    assert (array.tolist(), scalar, lists) == (np.eye(2, 3).tolist(), 2, {1: [2]})
    assert np.array_equal(sparse.toarray(), matrix.toarray())
    assert strided.tolist() == tensor.tolist()


@pytest.mark.parametrize("zipped", [False, True])
def test_both_layouts_of_torch_save(zipped):
    file, tensor = io.BytesIO(), torch.rand(3, 4)
    torch.save([{"x": tensor, "row": tensor[1], "y": torch.tensor([7])}], file, _use_new_zipfile_serialization=zipped)
    file.seek(0)
    (loaded,) = load_torch(file)
    assert [part.tolist() for part in loaded.values()] == [tensor.tolist(), tensor[1].tolist(), [7]]


class Call:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


def test_no_code_runs_even_from_inside_a_tensor(tmp_path):
    code, saved = Call(open, str(tmp_path / "ran"), "w"), io.BytesIO()
    torch.save(code, saved, _use_new_zipfile_serialization=False)
    for content in [code, np.array([code]), Call(torch.storage._load_from_bytes, saved.getvalue())]:
        with pytest.raises(pickle.UnpicklingError, match="open, which is code"):
            load_pickle(io.BytesIO(pickle.dumps(content)))
    assert not (tmp_path / "ran").exists()
