"""A public module shows PyTorch's names and ordinary imports, and no helper of ours."""

import pytest
from support.leaked_names import leaks
from support.public_modules import importable_public_modules

import rushlight
from rushlight._core.define import composite


@pytest.mark.parametrize("name", list(importable_public_modules()))
def test_no_name_leaks(name):
    assert leaks(name) == []


@pytest.mark.parametrize("value", [composite, rushlight._core.define, 1])
def test_a_leak_is_found(monkeypatch, value):
    monkeypatch.setattr(rushlight.fft, "composite", value, raising=False)
    assert leaks("rushlight.fft") == ["composite"]
