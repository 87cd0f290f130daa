import pytest
from numpy.testing import assert_allclose

import rushlight
from rushlight.optim import lr_scheduler, swa_utils

SIMPLE = [
    ("LambdaLR", dict(lr_lambda=[lambda e: 0.9**e, lambda e: 1 / (e + 1)])),
    ("MultiplicativeLR", dict(lr_lambda=lambda e: 0.8)),
    ("StepLR", dict(step_size=3, gamma=0.5)),
    ("MultiStepLR", dict(milestones=[0, 4, 4, 6])),
    ("ConstantLR", dict(total_iters=6)),
    ("LinearLR", dict(start_factor=0.5, end_factor=0.0, total_iters=9)),
    ("ExponentialLR", dict(gamma=0.7)),
    ("PolynomialLR", dict(total_iters=9, power=2)),
    ("CosineAnnealingLR", dict(T_max=4, eta_min=0.01)),
    ("CosineAnnealingWarmRestarts", dict(T_0=2, T_mult=2, eta_min=0.01)),
    (
        "CyclicLR",
        dict(base_lr=0.01, max_lr=[1, 2], step_size_up=2, step_size_down=3, mode="triangular2"),
    ),
    ("CyclicLR", dict(base_lr=0.01, max_lr=1, step_size_up=3, mode="exp_range", gamma=0.9)),
    ("OneCycleLR", dict(max_lr=[1, 2], total_steps=14)),
    (
        "OneCycleLR",
        dict(max_lr=1, epochs=2, steps_per_epoch=7, three_phase=True, anneal_strategy="linear"),
    ),
    ("SWALR", dict(swa_lr=0.03, anneal_epochs=7)),
    ("SWALR", dict(swa_lr=0.03, anneal_epochs=0, anneal_strategy="linear")),
]


def make_optimizer(torch, kind="SGD"):
    groups = [{"params": torch.ones(1, requires_grad=True), "lr": lr} for lr in (0.1, 0.4)]
    return getattr(torch.optim, kind)(groups)


def make(torch, name, optimizer, **options):
    module = torch.optim.swa_utils if name == "SWALR" else torch.optim.lr_scheduler
    return getattr(module, name)(optimizer, **options)


def follow(scheduler, steps, arguments=lambda step: ()):
    rows, groups = [], scheduler.optimizer.param_groups
    for step in range(steps):
        assert scheduler.get_last_lr() == [group["lr"] for group in groups]
        rows.append([[g["lr"], g["betas"][0] if "betas" in g else g["momentum"]] for g in groups])
        scheduler.optimizer.step()
        scheduler.step(*arguments(step))
    return rows


def assert_same_in_pytorch(run):
    assert_allclose(run(rushlight), run(pytest.importorskip("torch")), rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize(("name", "options"), SIMPLE)
def test_schedules_match_pytorch_and_resume_from_an_epoch(name, options, kind):
    def run(torch):
        optimizer = make_optimizer(torch, kind)
        first = follow(make(torch, name, optimizer, **options), 6)
        return first + follow(make(torch, name, optimizer, last_epoch=5, **options), 8)

    assert_same_in_pytorch(run)


@pytest.mark.parametrize(("name", "options"), SIMPLE)
def test_state_dicts_move_both_ways(name, options):
    pair = [
        make(t, name, make_optimizer(t), **options)
        for t in (rushlight, pytest.importorskip("torch"))
    ]
    for scheduler in pair:
        follow(scheduler, 5)
    states = [scheduler.state_dict() for scheduler in pair]
    assert states[0].keys() == states[1].keys()
    for scheduler, state in zip(pair, reversed(states), strict=True):
        scheduler.load_state_dict(state | {"_last_lr": scheduler.get_last_lr()})
    assert_allclose(follow(pair[0], 8), follow(pair[1], 8), rtol=1e-12, atol=1e-15)


@pytest.mark.filterwarnings("ignore:The epoch parameter")
@pytest.mark.parametrize(("name", "options"), SIMPLE[2:10])
def test_jumping_to_an_epoch(name, options):
    assert_same_in_pytorch(
        lambda t: follow(make(t, name, make_optimizer(t), **options), 9, lambda s: [s * 5 % 13])
    )


def test_combined_schedules():
    def run(torch):
        optimizer, schedules = make_optimizer(torch), torch.optim.lr_scheduler
        parts = [make(torch, name, optimizer, **options) for name, options in SIMPLE[5:9]]
        rows = follow(schedules.SequentialLR(optimizer, parts, [3, 5, 9]), 14)
        optimizer = make_optimizer(torch)
        parts = [make(torch, name, optimizer, **options) for name, options in SIMPLE[2:9]]
        return rows + follow(schedules.ChainedScheduler(parts), 12)

    assert_same_in_pytorch(run)


def test_plateau_waits_cools_down_and_stops_at_its_floor():
    scheduler = lr_scheduler.ReduceLROnPlateau(
        make_optimizer(rushlight), factor=0.5, patience=1, cooldown=1, min_lr=0.15
    )
    rows = follow(scheduler, 8, lambda step: [[3, 2, 2, 2, 2, 2, 2, 2][step]])
    assert [row[1][0] for row in rows] == [0.4] * 4 + [0.2] * 3 + [0.15]
    assert rows[-1][0][0] == 0.1


def test_a_rate_that_is_a_tensor_is_updated_in_place():
    rate = rushlight.tensor(0.5)
    optimizer = rushlight.optim.SGD([rushlight.ones(1, requires_grad=True)], lr=rate)
    scheduler = lr_scheduler.ExponentialLR(optimizer, 0.5)
    with pytest.warns(match="before"):
        scheduler.step()
    assert optimizer.param_groups[0]["lr"] is rate and (rate, scheduler.base_lrs[0]) == (0.25, 0.5)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, 3), ({"multi_avg_fn": swa_utils.get_ema_multi_avg_fn(0.5)}, 3.75)],
)
def test_averaged_model(options, expected):
    model = rushlight.nn.Linear(1, 1, bias=False)
    averaged = swa_utils.AveragedModel(model, **options)
    for value in (1, 2, 6):
        model.weight.data.fill_(value)
        averaged.update_parameters(model)
    assert averaged(rushlight.ones(1)).item() == expected and averaged.n_averaged == 3


def test_update_bn_averages_over_the_loader():
    norm = rushlight.nn.BatchNorm1d(1).eval()
    swa_utils.update_bn(
        [(rushlight.tensor([[0.0], [2.0]]) + shift, None) for shift in (0, 4)], norm
    )
    assert (norm.running_mean.item(), norm.momentum, norm.training) == (3, 0.1, False)


@pytest.mark.filterwarnings("ignore:Detected call")
def test_a_warm_up_of_no_steps_is_skipped():
    optimizer, schedules = (
        rushlight.optim.SGD([rushlight.ones(1)], lr=1.0),
        rushlight.optim.lr_scheduler,
    )
    parts = [
        schedules.LinearLR(optimizer, 0.1, total_iters=0),
        schedules.ExponentialLR(optimizer, 0.5),
    ]
    scheduler = schedules.SequentialLR(optimizer, parts, [0])
    assert scheduler.get_last_lr() == [1]
    scheduler.step()
    assert scheduler.get_last_lr() == [0.5]


@pytest.mark.filterwarnings("ignore:Detected call")
def test_a_cosine_cannot_leave_a_late_group_on_its_floor():
    optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    scheduler = rushlight.optim.lr_scheduler.CosineAnnealingLR(optimizer, 1)
    optimizer.add_param_group({"params": rushlight.ones(1)})
    scheduler.step()
    with pytest.raises(ValueError):
        scheduler.step()
