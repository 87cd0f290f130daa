import itertools
import json

import pytest
from support.isolation import CAN_COUNT_INSTRUCTIONS

import rushlight as torch
from rushlight.bench import measure
from rushlight.bench.__main__ import describe_change, read_baseline
from rushlight.utils.benchmark import Compare, FunctionCounts, Measurement, TaskSpec, Timer
from rushlight.utils.benchmark._callgrind import parse_profile

needs_valgrind = pytest.mark.skipif(not CAN_COUNT_INSTRUCTIONS, reason="needs valgrind")


def measurement(times, **labels):
    return Measurement(1, times, TaskSpec("x", "pass", **labels))


def test_timer_runs_the_statement_with_its_threads_and_clock():
    seen, ticks, threads = [], itertools.count(), torch.get_num_threads()
    timer = Timer(
        "seen.append(torch.get_num_threads())",
        globals={"seen": seen},
        num_threads=3,
        timer=lambda: next(ticks),
    )
    assert timer.timeit(4).times == [0.25]
    assert set(seen) == {3} and torch.get_num_threads() == threads
    assert timer.blocked_autorange(min_run_time=0).raw_times == [1]
    assert timer.adaptive_autorange(min_run_time=0).raw_times == [1] * 4


def test_timer_refuses_what_its_language_cannot_use():
    for options in (
        {"language": "rust"},
        {"global_setup": "x"},
        {"language": "cpp", "globals": {"x": 1}},
    ):
        with pytest.raises(ValueError):
            Timer("1", **options)


def test_measurement_statistics():
    noisy = measurement([1e-6, 2e-6, 3e-6, 4e-6, 10e-6], label="L")
    assert (noisy.median, noisy.mean, noisy.iqr) == pytest.approx((3e-6, 4e-6, 2e-6))
    assert noisy.has_warnings and noisy.label == "L" and "Median: 3.00 us" in repr(noisy)
    assert [
        len(merged.times) for merged in Measurement.merge([noisy, measurement([1.0]), noisy])
    ] == [10, 1]


def test_compare_places_each_measurement():
    cells = [("a", "x", 1e-6), ("a", "y", 25e-6), ("b", "y", 3e-6)]
    table = Compare(
        [
            measurement([time], label="L", sub_label=row, description=column)
            for row, column, time in cells
        ]
    )
    rows = [
        [cell.strip() for cell in line.split("|")]
        for line in str(table).splitlines()
        if "|" in line
    ]
    assert rows == [["", "x", "y"], ["a", "1.0", "25.0"], ["b", "", "3.0"]]
    assert "microseconds" in str(table)


def test_profiles_separate_a_functions_own_cost_from_its_calls():
    profile = parse_profile(
        "events: Ir\nob=lib\nfl=a.c\nfn=f\n1 5\ncfn=g\ncalls=2 9\n2 40\n3\nfn=g\n9 40\n"
    )
    assert list(profile.exclusive) == [(40, "a.c:g [lib]"), (5, "a.c:f [lib]")]
    assert list(profile.inclusive) == [(45, "a.c:f [lib]"), (40, "a.c:g [lib]")]
    difference = profile.exclusive - FunctionCounts.of([(40, "a.c:g [lib]")], inclusive=False)
    assert difference.sum() == 5 and len(difference) == 1
    assert profile.exclusive.transform(lambda _: "all")[0] == (45, "all")


@needs_valgrind
def test_callgrind_counts_the_python_statement_only():
    timer = Timer(
        "x = x + y", "x = torch.ones(1); sum(range(100_000))", globals={"y": torch.ones(1)}
    )
    first, second = timer.collect_callgrind(number=100, repeats=2)
    assert 0 < first.counts() < 1_000_000  # less than the set-up alone
    assert first.counts() == pytest.approx(second.counts(), rel=0.05)
    assert any("rushlight::pointwise" in row.function for row in first.stats())
    assert not any("/" in row.function for row in first.as_standardized().stats())


@needs_valgrind
def test_cpp_statements_are_timed_and_counted():
    timer = Timer(
        "auto out = twice(t);",
        "auto t = torch::ones({1});",
        "auto twice(const at::Tensor& t) { return t + t; }",
        language="cpp",
    )
    assert timer.timeit(10).median > 0
    first, second = timer.collect_callgrind(number=1000, repeats=2)
    assert first.counts() > 1000 and first.delta(second).sum() == 0


def test_missing_valgrind_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OSError, match="apt install valgrind"):
        Timer("1").collect_callgrind()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_run_is_compared_with_its_noise(tmp_path, encoding):
    path = tmp_path / "run.json"
    path.write_text(
        json.dumps({"format": 1, "cases": {"add": {"median": 100, "stddev": 3}}}), encoding
    )
    before = read_baseline(path)["add"]
    assert describe_change({"median": 109, "stddev": 4}, before) == "+9.0% (within the noise)"
    assert describe_change({"median": 89, "stddev": 4}, before) == "-11.0% (exceeds the noise)"


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2}', '{"format": 1, "cases": {"add": {}}}'])
def test_a_file_that_is_no_saved_run_is_refused(tmp_path, text):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(SystemExit, match="not a run saved"):
        read_baseline(tmp_path / "run.json")


@pytest.mark.parametrize(
    ("rows", "total"),
    [
        (["700;;{}:u;50;100.00;;"], 700),
        (["700;;{};25;50.00;1.2;GHz"], 1400),
        (["700;;cpu_core/{}:u/;35;70.00;;", "200;;cpu_atom/{}/u;15;30.00;;"], 900),
        (["<not counted>;;cpu_core/{}:u/;0;0.00;;", "200;;cpu_atom/{}:u/;50;100.00;;"], 200),
    ],
    ids=["plain", "multiplexed", "both kinds of core", "one kind of core"],
)
def test_counters_are_totalled_over_the_run(rows, total):
    report = "\n".join(row.format(event) for row in rows for event in measure.EVENTS)
    assert measure.read_counters(report) == pytest.approx(dict.fromkeys(measure.EVENTS, total))


def test_absent_counters_are_named():
    with pytest.raises(OSError, match="no hardware counters"):
        measure.read_counters("<not supported>;;cycles:u;0;100.00;;\n5;;branches:u;9;100.00;;")
