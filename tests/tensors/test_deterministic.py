"""With deterministic algorithms, memory that nothing has set stands out."""

import pytest

import rushlight as torch

UNSET = {
    "empty": lambda dtype: torch.empty(2, 3, dtype=dtype),
    "large": lambda dtype: torch.empty(100_000, dtype=dtype),
    "out": lambda dtype: torch.empty(2, 3, out=torch.zeros(6, dtype=dtype)),
    "like": lambda dtype: torch.empty_like(torch.zeros(2, 3).t(), dtype=dtype),
    "strided": lambda dtype: torch.empty_strided((2, 3), (1, 4), dtype=dtype),
    "permuted": lambda dtype: torch.empty_permuted((2, 3), (1, 0), dtype=dtype),
    "new_empty": lambda dtype: torch.zeros(1, dtype=dtype).new_empty(3),
    "new_empty_strided": lambda dtype: torch.zeros(1, dtype=dtype).new_empty_strided((3,), (2,)),
    "new": lambda dtype: torch.zeros(1, dtype=dtype).new(3),
    "resize_": lambda dtype: torch.zeros(2, dtype=dtype).resize_(7)[2:],
}
every_way = pytest.mark.parametrize("make", UNSET.values(), ids=UNSET)


@pytest.fixture(autouse=True)
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@every_way
def test_inexact_elements_are_nan(make):
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64):
        assert make(dtype).isnan().all()


@every_way
def test_whole_numbers_are_the_largest(make):
    for dtype in (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.uint16):
        assert set(make(dtype).flatten().tolist()) == {torch.iinfo(dtype).max}
    assert (make(torch.bool).view(torch.uint8) == 1).all()


def test_resizing_keeps_what_was_set():
    assert torch.tensor([4, 5], dtype=torch.int8).resize_(3).tolist() == [4, 5, 127]


def test_options_still_apply():
    assert torch.empty(2, requires_grad=True).is_leaf
    assert torch.empty(2, device="meta").is_meta


def test_filling_can_be_turned_off(monkeypatch):
    def is_filled():
        return torch.empty(2, out=torch.zeros(2)).isnan().all()

    assert is_filled()
    monkeypatch.setattr(torch.utils.deterministic, "fill_uninitialized_memory", False)
    assert not is_filled()
    monkeypatch.undo()
    torch.use_deterministic_algorithms(False)
    assert not is_filled()
