"""A short seeded run of every target, which needs no atheris."""

import subprocess
import sys

import pytest
from fuzz import run
from fuzz.reader import Reader
from support.isolation import isolated

INPUTS = {"arguments": 7000}


@pytest.mark.parametrize("name", run.TARGETS)
def test_a_short_run_finds_nothing(name):
    count = INPUTS.get(name, 500)
    command = [sys.executable, run.__file__, name, "--inputs", str(count)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout) == (0, f"{count} inputs, no findings\n"), done.stderr


@isolated
def test_random_inputs_get_past_the_parsers():
    for name in "arguments", "indices", "nested_lists":
        target = run.load(name)
        with run.capped():
            accepted = sum(map(target.is_accepted, run.random_inputs(target, 300)))
        assert accepted > 90, (name, accepted)


def test_the_reader_spends_whole_bytes_and_ends_in_zeros():
    reader = Reader(bytes([7, 1, 2, 255, 127, 1, 1, 9]))
    assert [reader.below(5), reader.below(1000), reader.below(1)] == [2, 513, 0]
    assert [reader.chance(0.01), reader.chance(0.5)] == [True, False]
    assert reader.sample("abc", 2) == ["b", "c"]
    assert reader.rest() == b"\x09"
    assert [reader.pick("abc"), reader.between(-3, 3), reader.chance(0.99)] == ["a", -3, False]
