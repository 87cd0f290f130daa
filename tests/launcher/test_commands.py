"""--compare and --version."""

import importlib.util
import os
import subprocess
import sys

import pytest

from rushlight._launcher.compare import lines_agree

needs_pytorch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")


def launcher(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "rushlight", *arguments], capture_output=True, text=True, **options
    )


def compare(code, **options):
    """`ours` is true in Rushlight's runs."""
    prelude = "import os, sys, time, timeit; ours = 'rushlight' in sys.modules\n"
    return launcher("--compare", "-c", prelude + code, **options)


@needs_pytorch
@pytest.mark.parametrize("text", ["mean {} min 0", "{} m/s", "time: {}", "the fall took {} s"])
def test_a_result_counts_however_like_a_timing_it_reads(text):
    done = compare(f"print(time.time() - time.time()); print({text!r}.format(1.5 + ours))")
    assert done.returncode == 1 and "1 of 2 lines differ" in done.stdout
    assert f"line 2:\n  PyTorch:   {text.format(1.5)}" in done.stdout


@needs_pytorch
@pytest.mark.parametrize(
    "clock", ["time.time", "time.monotonic", "time.perf_counter_ns", "timeit.default_timer"]
)
def test_a_timing_is_shown_and_not_counted_however_it_reads(clock):
    code = f"start = {clock}(); time.sleep(0.2 * ours); print('score', {clock}() - start)"
    done = compare(code)
    assert done.returncode == 0 and "line 1, in a timing" in done.stdout
    assert "0 of 1 lines differ beyond rounding, and 1 only in timings" in done.stdout


@needs_pytorch
def test_a_result_beside_a_timing_counts():
    code = "start = time.time(); time.sleep(0.2 * ours); print(time.time() - start, 0.5 + ours)"
    done = compare(code)
    assert done.returncode == 1 and "1 of 1 lines differ" in done.stdout
    assert float(done.stdout.partition("Rushlight: ")[2].split()[0]) > 0.19


@needs_pytorch
def test_the_replay_repeats_no_date_and_no_error_output(tmp_path):
    code = """
start = time.time(); time.sleep(0.2 * ours); print(time.time() - start)
os.mkdir(str(start)); print("noise", file=sys.stderr)"""
    done = compare(code, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "noise\n" * 2)
    assert len(list(tmp_path.iterdir())) == 3


@needs_pytorch
def test_timings_count_if_the_replay_fails(tmp_path):
    code = "start = time.time(); time.sleep(0.2 * ours); print(time.time() - start)\n"
    done = compare(code + "os.mkdir(str(ours))", cwd=tmp_path)
    assert done.returncode == 1 and "ended with status 1" in done.stdout


@needs_pytorch
def test_a_program_that_agrees_runs_twice_and_can_use_clocks_as_it_likes(tmp_path):
    (tmp_path / "program.py").write_text("""
import pickle, sys, time
class Watch:
    now = time.perf_counter
assert Watch().now() > 0 and pickle.loads(pickle.dumps(time.time)) is time.time
print(sys.argv, sys.path[0], __name__)
print("ran", file=sys.stderr)
""")
    for program in ["program.py", "-x"], ["-mprogram"]:
        done = launcher("--compare", *program, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "ran\n" * 2) and "again" not in done.stdout


def test_only_differences_beyond_rounding_count():
    assert lines_agree("loss 0.1234 [ 1.00001e3, -0.0]", "loss 0.1235 [1000.0,  0.0]")
    assert lines_agree("nan -inf <Node object at 0x7f3a>", "nan -inf <Node object at 0x51bc>")
    for ours, theirs in [
        ("0.1234", "0.1237"),
        ("step 100000", "step 100001"),
        ("nan", "1.0"),
        ("1.", "2."),
        ("a 1", "b 1"),
    ]:
        assert not lines_agree(ours, theirs)


@needs_pytorch
def test_compare_runs_both_libraries():
    done = launcher(
        "--compare", "-c", "import torch; print(torch.ones(2) / 3); print(torch.__spec__.name)"
    )
    assert done.returncode == 1 and "1 of 2 lines differ" in done.stdout
    assert "line 2:\n  PyTorch:   torch\n  Rushlight: rushlight" in done.stdout


@needs_pytorch
def test_compare_gives_both_runs_the_same_input_and_names_a_failure():
    code = "import sys; assert len(sys.stdin.read()) == 10**6; print(sys.argv, set('abcdefgh'))"
    done = launcher("--compare", "-c", code, "-x", input="a" * 10**6)
    assert done.returncode == 0 and "0 of 1 lines differ" in done.stdout
    done = launcher("--compare", "-", input="import sys; sys.exit('rushlight' in sys.modules)")
    assert done.returncode == 1 and "failed on Rushlight" in done.stdout
    assert "Speed-up" not in done.stdout


@needs_pytorch
def test_compare_does_not_wait_for_input_that_the_program_leaves():
    reading, writing = os.pipe()
    with open(reading, "rb") as stdin, open(writing, "wb", buffering=0) as open_end:
        open_end.write(b"7\n")
        done = launcher("--compare", "-c", "assert input() == '7'", stdin=stdin, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_version_names_the_instruction_set_and_threads(monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_ISA", "baseline")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert launcher("--version").stdout.endswith("baseline kernels, 3 threads\n")
