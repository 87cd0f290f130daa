"""Schedules inside schedules, and factors or lengths of zero."""

import pytest

import rushlight as torch
from rushlight.optim.lr_scheduler import (
    ChainedScheduler,
    ConstantLR,
    CosineAnnealingWarmRestarts,
    CyclicLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    ReduceLROnPlateau,
    SequentialLR,
)


def new_optimizer():
    return torch.optim.SGD([torch.ones(1)], lr=1.0)


def rates(schedule, count, *arguments):
    found = []
    for _ in range(count):
        found.append(schedule.optimizer.param_groups[0]["lr"])
        assert schedule.get_last_lr() == found[-1:]
        schedule.optimizer.step()
        schedule.step(*arguments)
    return found


def chain(o):
    return ChainedScheduler([ConstantLR(o, 0.5, 2), MultiplicativeLR(o, lambda epoch: 0.1)])


def sequence(o):
    return SequentialLR(o, [ExponentialLR(o, 0.1), ExponentialLR(o, 0.5)], [2])


SCHEDULES = {
    "chain first": (
        lambda o: SequentialLR(o, [chain(o), ConstantLR(o, 0.3)], [3]),
        [0.5, 0.05, 0.01, 0.3, 0.3],
    ),
    "chain second": (
        lambda o: SequentialLR(o, [ExponentialLR(o, 0.3), chain(o)], [2]),
        [1, 0.3, 0.5, 0.05, 0.01],
    ),
    "two sequences": (
        lambda o: SequentialLR(o, [sequence(o), sequence(o)], [4]),
        [1, 0.1, 1, 0.5] * 2,
    ),
    "sequence in a chain": (
        lambda o: SequentialLR(o, [ConstantLR(o, 0.3), ChainedScheduler([sequence(o)])], [1]),
        [0.3, 1, 0.1, 1, 0.5],
    ),
    "restarts first": (
        lambda o: SequentialLR(o, [CosineAnnealingWarmRestarts(o, 2), ConstantLR(o, 0.3)], [3]),
        [1, 0.5, 1, 0.3],
    ),
    "pause": (lambda o: ConstantLR(o, 0, 3), [0, 0, 0, 1, 1]),
    "pause first": (
        lambda o: SequentialLR(o, [ConstantLR(o, 0, 1), ExponentialLR(o, 0.5)], [2]),
        [0, 1, 1, 0.5],
    ),
    "pause in a chain": (
        lambda o: ChainedScheduler([ExponentialLR(o, 0.5), ConstantLR(o, 0, 2), chain(o)]),
        [0, 0, 0.0025, 0.000125],
    ),
    "two pauses": (
        lambda o: ChainedScheduler(
            [ConstantLR(o, 0, 1), ConstantLR(o, 0, 2), ExponentialLR(o, 0.5)]
        ),
        [0, 0, 0.25, 0.125],
    ),
    "no constant part": (lambda o: ConstantLR(o, 0.1, 0), [1, 1]),
    "no warm-up": (lambda o: LinearLR(o, 0.1, total_iters=0), [1, 1]),
    "no rise": (lambda o: CyclicLR(o, 0.0, 1.0, 0, 2), [1, 0.5, 1, 0.5]),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_rates_whether_or_not_a_checkpoint_interrupts(name):
    make, expected = SCHEDULES[name]
    for done in range(len(expected)):
        first, second = make(new_optimizer()), make(new_optimizer())
        found = rates(first, done)
        second.optimizer.load_state_dict(first.optimizer.state_dict())
        second.load_state_dict(first.state_dict())
        assert found + rates(second, len(expected) - done) == pytest.approx(expected)


@pytest.mark.parametrize("last_epoch", range(5))
def test_a_sequence_resumes_from_an_epoch(last_epoch):
    o = new_optimizer()
    schedule = SequentialLR(o, [LinearLR(o, 0.25, total_iters=3), chain(o)], [3], last_epoch)
    expected = [0.25, 0.5, 0.75, 0.5, 0.05, 0.01][last_epoch + 1 :]
    assert rates(schedule, len(expected)) == pytest.approx(expected)


def test_milestones_out_of_order_are_refused():
    o = new_optimizer()
    with pytest.raises(ValueError, match="milestones"):
        SequentialLR(o, [ExponentialLR(o, 0.5) for _ in range(3)], [4, 2])


@pytest.mark.parametrize("mode", ["min", "max"])
@pytest.mark.parametrize("metric", [-3.0, 3.0])
def test_a_metric_of_either_sign_that_stands_still_is_a_plateau(metric, mode):
    schedule = ReduceLROnPlateau(new_optimizer(), mode, factor=0.5, patience=1)
    assert rates(schedule, 4, metric) == [1, 1, 1, 0.5]


def test_a_loaded_schedule_does_not_write_to_its_source():
    class Logged:
        def __init__(self):
            self.epochs = []

        def __call__(self, epoch):
            self.epochs.append(epoch)
            return 1

    schedule = LambdaLR(new_optimizer(), Logged())
    saved = schedule.state_dict()
    schedule.load_state_dict(saved)
    rates(schedule, 2)
    schedule.base_lrs[0] = 5
    assert (saved["lr_lambdas"], saved["base_lrs"]) == ([{"epochs": [0]}], [1])
