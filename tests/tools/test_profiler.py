import gzip
import json

import pytest

import rushlight as torch
from rushlight.profiler import profile, record_function, schedule


def test_operations_are_recorded_inside_their_labels_and_only_while_on(tmp_path):
    x = torch.ones(2, 3, requires_grad=True)
    with profile(record_shapes=True) as recorded, record_function("step"):
        (x + x + 1).sum().backward()
    x + x
    totals = {event.key: event for event in recorded.key_averages()}
    assert (totals["aten::add"].count, totals["autograd::backward"].count) == (2, 1)
    assert recorded.key_averages().self_cpu_time_total == pytest.approx(
        totals["step"].cpu_time_total
    )
    assert "[[2, 3], [2, 3]]" in recorded.key_averages(True).table(sort_by="cpu_time_total")
    assert x.grad.tolist() == [[2] * 3] * 2
    recorded.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events[:2]] == ["step", "aten::add"]


def test_a_schedule_delivers_each_cycle():
    counts, x = [], torch.ones(1)
    cycles = schedule(wait=1, warmup=1, active=2, repeat=2)
    with profile(
        schedule=cycles, on_trace_ready=lambda done: counts.append(len(done.events()))
    ) as recorded:
        for _ in range(12):
            x.neg()
            recorded.step()
    assert counts == [2, 2]


def test_an_error_passes_through_and_unsupported_options_are_refused():
    with pytest.raises(RuntimeError), profile() as recorded:
        torch.ones(2) + torch.ones(3)
    assert recorded.events()[-1].name == "aten::add"
    with pytest.raises(NotImplementedError):
        profile(profile_memory=True)


def test_a_step_outside_the_block_records_nothing():
    profiler = profile()
    profiler.step()
    with profiler:
        torch.ones(1)
    profiler.step()
    torch.zeros(1)
    assert [event.name for event in profiler.events()] == ["aten::ones"]


@pytest.mark.parametrize(("use_gzip", "opener"), [(False, open), (True, gzip.open)])
def test_traces_are_written_for_tensorboard(tmp_path, use_gzip, opener):
    handler = torch.profiler.tensorboard_trace_handler(tmp_path / "logs", "first", use_gzip)
    with torch.profiler.profile(on_trace_ready=handler):
        torch.ones(1)
    (path,) = (tmp_path / "logs").glob("first.*.pt.trace.json" + ".gz" * use_gzip)
    with opener(path) as file:
        assert [event["name"] for event in json.load(file)["traceEvents"]] == ["aten::ones"]


def test_backward_nodes_are_events_inside_their_pass():
    x = torch.ones(2, requires_grad=True)
    loss = (x / 2).sum()
    with profile() as recorded:
        loss.backward()
    whole, *events = recorded.events()
    assert [event.name for event in events] == [
        "autograd::engine::evaluate_function: SumBackward0", "SumBackward0",
        "autograd::engine::evaluate_function: DivBackward0", "DivBackward0",
    ]  # fmt: skip
    assert whole.start <= events[0].start
    assert whole.start + whole.cpu_time_total >= events[-1].start + events[-1].cpu_time_total
    assert recorded.events().self_cpu_time_total == pytest.approx(whole.cpu_time_total)


def test_profiling_changes_no_result_of_the_handlers_above_it():
    x = torch.ones(2, 2, dtype=torch.bfloat16)
    with torch.autocast("cpu"), profile() as recorded:
        result = torch.vmap(torch.nn.functional.mse_loss)(x, x / 2)
    assert (result.dtype, result.tolist()) == (torch.float32, [0.25, 0.25])
    assert {"aten::div", "aten::mse_loss"} <= {event.name for event in recorded.events()}
