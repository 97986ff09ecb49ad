import io
import pickle
from fractions import Fraction

import numpy as np
import pytest
import torch

from csj_ray.models.torch_file import read_state_dict
from tests.running import assert_same_bits

both_formats = pytest.mark.parametrize("is_zip", [False, True])


def saved(state, is_zip=False, **more):
    file = io.BytesIO()
    torch.save({"state_dict": state, **more}, file, _use_new_zipfile_serialization=is_zip)
    return file.getvalue()


@both_formats
def test_tensors_come_back_as_they_were_saved(is_zip):
    whole, state = torch.arange(24.0), torch.nn.BatchNorm1d(3).state_dict(keep_vars=True)
    state |= {"view": whole[4:].view(4, 5).T[1:], "whole": whole, "empty": torch.ones(0, 2)}
    for dtype in (torch.double, torch.half, torch.bfloat16, torch.int, torch.uint8, torch.bool):
        state[str(dtype)] = whole.to(dtype)
    found = read_state_dict(saved(state, is_zip, best_acc=np.float64(0.6)))
    assert_same_bits(found, state)
    assert [each.dtype for each in found.values()] == [each.dtype for each in state.values()]
    assert not any(each.requires_grad for each in found.values())


@both_formats
def test_any_other_object_is_refused(is_zip):
    with pytest.raises(pickle.UnpicklingError, match="Fraction"):
        read_state_dict(saved({}, is_zip, best_acc=Fraction(1, 2)))


def test_an_old_file_that_is_cut_short_or_reaches_past_a_storage_is_refused():
    data = saved({"weight": torch.ones(77)})
    with pytest.raises(EOFError):
        read_state_dict(data[:-4])
    with pytest.raises(RuntimeError, match="out of bounds"):
        read_state_dict(data.replace(b"K\x4d\x85", b"K\x4e\x85"))  # the shape (77,) becomes (78,)
