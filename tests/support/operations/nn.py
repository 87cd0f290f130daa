"""Layers and losses."""

import rushlight as torch

from .sample import alone, call, private
from .values import (
    CUBE,
    IMAGE,
    MATRIX,
    SIGNAL,
    VECTOR,
    VOLUME,
    chance,
    constant,
    integers,
    listed,
    mask,
    positive,
    real,
    signs,
)

BY_RANK = {1: SIGNAL, 2: IMAGE, 3: VOLUME}
CHANCE, POSITIVE, CLASSES = chance(3, 4), positive(3, 4), integers(3, high=4)
WORDS, FLAT_WORDS, OFFSETS = integers(2, 3, high=3), integers(5, high=3), listed([0, 2, 2])
MEANS, VARIANCES, WEIGHTS = constant(VECTOR), constant(positive(4)), constant(positive(4))
HEADS, GRID = real(2, 2, 3, 4), real(2, 3, 2, 2, low=-1.2, high=1.2)
STEPS, STATE = real(3, 2, 4), real(2, 3)
LOGITS, LABELS = real(5, 2, 3), listed([[1, 2], [2, 2]])
COUNT = listed(2.0)
# These decline any tensor that is not plain, so only their decompositions compute on those.
UPDATING = {"in_place": True, "differentiable": False, "bookkeeping": True}
GATES = {"rnn_tanh": 1, "rnn_relu": 1, "gru": 3, "lstm": 4}


def functional(names, *calls, **flags):
    return alone(names, *calls, within="nn.functional.", **flags)


def convolutions(rank):
    input, kernel = BY_RANK[rank], (2,) * rank
    channels = 2 if rank == 3 else 4
    weight, grouped = real(2, channels, *kernel), real(2, channels // 2, *kernel)
    transposed = real(channels, 2, *kernel)
    return [
        *alone(
            f"conv{rank}d",
            call(input, weight),
            call(input, grouped, real(2), 2, 1, 2, 2),
            call(input.then(lambda batch: batch[0].clone()), weight, padding="same", dilation=2),
        ),
        *alone(
            f"conv_transpose{rank}d",
            call(input, transposed),
            call(input, transposed, real(4), 2, 1, 1, 2),
        ),
    ]


def pools(rank):
    input, each = BY_RANK[rank], (2,) * rank
    unbatched = input.then(lambda batch: batch[0].clone())
    sliding = call(input, 2), call(unbatched, 3, 2, 1, ceil_mode=True)
    adaptive = call(input, 3), call(unbatched, each)
    places = listed([[0, 3]]).then(lambda pair: pair.view(1, *(1,) * (rank - 1), 2))
    return [
        *alone(f"max_pool{rank}d", *sliding),
        *functional(f"max_pool{rank}d max_pool{rank}d_with_indices avg_pool{rank}d", *sliding),
        *functional(f"max_pool{rank}d", call(input, 2, 1, 0, 2, return_indices=True)),
        *functional(f"adaptive_avg_pool{rank}d adaptive_max_pool{rank}d", *adaptive),
        *functional(f"adaptive_max_pool{rank}d_with_indices", call(input, 3)),
        *functional(f"lp_pool{rank}d", call(input, 2, 2)),
        *functional(f"max_unpool{rank}d", call(real(1, *(1,) * (rank - 1), 2), places, 2)),
        *private("max_pool", call(input, rank, 2, None, 0, 1, False)),
        *private("avg_pool", call(input, rank, 3, 2, 1, True, False, None)),
        *private("adaptive_max_pool adaptive_avg_pool", call(input, rank, each)),
    ]


def fractional_pools(rank):
    input, names = BY_RANK[rank], f"fractional_max_pool{rank}d"
    samples = constant(chance(*((2, 4) if rank == 2 else (1, 2)), rank))
    return [
        *functional(names, call(input, 2, output_ratio=(0.5,) * rank), random=True),
        *functional(f"{names} {names}_with_indices", call(input, 2, 2, _random_samples=samples)),
    ]


def recurrences(name):
    rows = 3 * GATES[name]
    weights = [real(rows, 4, low=-1, high=1), real(rows, 3, low=-1, high=1)]
    biases = [real(rows), real(rows)]

    def state(*shape):
        return (real(*shape), real(*shape)) if name == "lstm" else real(*shape)

    return [
        *alone(
            f"{name}_cell",
            call(real(2, 4), state(2, 3), *weights),
            call(real(2, 4), state(2, 3), *weights, *biases),
        ),
        *alone(
            name,
            call(STEPS, state(1, 2, 3), weights + biases, True, 1, 0.0, False, False, False),
            call(STEPS, state(2, 3, 3), weights * 2, False, 1, 0.0, False, True, True),
        ),
        *alone(
            name,
            call(MATRIX, listed([2, 1]), state(1, 2, 3), weights, False, 1, 0.0, False, False),
            reads_data=True,
        ),
    ]


def _after_log_softmax(loss, logits, *rest):
    """The gradient of the CTC loss takes it that the probabilities add up to one."""
    return loss(logits.log_softmax(-1), *rest)


def with_reductions(*args, **kwargs):
    return [call(*args, **kwargs, reduction=reduction) for reduction in ("none", "mean", "sum")]


# fmt: off
TABLE = [
    functional("linear", call(MATRIX, real(2, 4)), call(CUBE, real(2, 4), real(2)),
               call(VECTOR, real(2, 4), real(2))),
    alone("bilinear", call(MATRIX, real(3, 2), real(2, 4, 2)),
          call(MATRIX, real(3, 2), real(2, 4, 2), real(2))),
    *map(convolutions, BY_RANK),
    alone("convolution", call(SIGNAL, real(2, 4, 3), real(2), [2], [1], [1], False, [0], 1),
          call(SIGNAL, real(4, 1, 3), None, [2], [1], [1], True, [1], 2)),
    alone("conv_tbc", call(STEPS, real(2, 4, 3), real(3), 1)),
    private("im2col", call(IMAGE, 2), call(IMAGE, (2, 3), 1, 1, 2)),
    private("col2im", call(SIGNAL, (3, 4), 2)),

    *map(pools, BY_RANK),
    *map(fractional_pools, (2, 3)),
    alone("max_pool1d_with_indices adaptive_max_pool1d", call(SIGNAL, 2)),

    functional("interpolate", *(
        call(BY_RANK[rank], **size, mode=mode)
        for mode, rank in [("nearest", 1), ("nearest", 2), ("nearest-exact", 3), ("area", 2),
                           ("linear", 1), ("bilinear", 2), ("bicubic", 2), ("trilinear", 3)]
        for size in ({"size": 3}, {"scale_factor": 1.5})
    )),
    functional("interpolate", call(IMAGE, (3, 7), mode="bilinear", align_corners=True), *(
        call(IMAGE, 3, mode=mode, antialias=True) for mode in ("bilinear", "bicubic", "lanczos")
    )),
    private("_resize_nearest", call(SIGNAL, 2, 4, 1.5, False)),
    private("_resize_planes_nearest", call(SIGNAL, 5, 0.5, 4, 1.5, False)),
    private("_resize_filtered", call(SIGNAL, 2, 4, 1.5, 1, False, False),
            call(SIGNAL, 2, 4, 1.5, 2, False, True)),
    private("_spread_by_weights", call(real(2, 1, 3), 1, constant(real(4)))),
    private("_sample_at_points", call(IMAGE, GRID, 0, 1, False), call(IMAGE, GRID, 2, 2, True)),
    functional("grid_sample", call(IMAGE, GRID, align_corners=False),
               call(IMAGE, GRID, "nearest", "border", True),
               call(IMAGE, GRID, "bicubic", "reflection", False),
               call(VOLUME, real(1, 2, 2, 1, 3, low=-1, high=1), align_corners=True)),
    alone("grid_sampler", call(IMAGE, GRID, 0, 1, False)),
    alone("nn.functional.affine_grid affine_grid_generator",
          call(real(2, 2, 3), (2, 1, 3, 4), False), call(real(1, 3, 4), (1, 1, 2, 3, 2), True)),

    alone("embedding", call(MATRIX, WORDS)),
    functional("embedding", call(WORDS, MATRIX)),
    functional("embedding", call(WORDS, MATRIX, max_norm=0.5), in_place=True, differentiable=False),
    alone("embedding_renorm_", call(MATRIX, WORDS, 0.5, 2.0), differentiable=False),
    functional("embedding_bag", call(WORDS, MATRIX), call(FLAT_WORDS, MATRIX, OFFSETS, mode="max"),
               call(WORDS, MATRIX, mode="sum", per_sample_weights=real(2, 3), padding_idx=1)),
    alone("embedding_bag", call(MATRIX, FLAT_WORDS, OFFSETS)),

    functional("softmax softmin log_softmax glu", call(MATRIX, 1), call(CUBE, 0)),
    functional("normalize", call(MATRIX), call(CUBE, 1, -1)),
    functional("local_response_norm", call(SIGNAL, 2, 0.5), call(IMAGE, 3, 0.5)),
    alone("layer_norm", call(MATRIX, (4,)), call(CUBE, (3, 4), MATRIX, MATRIX)),
    alone("rms_norm", call(MATRIX, (4,)), call(CUBE, (3, 4), MATRIX, 1e-3)),
    alone("group_norm nn.functional.group_norm", call(SIGNAL, 2), call(IMAGE, 2, VECTOR, VECTOR)),
    functional("batch_norm", call(MATRIX, None, None, training=True),
               call(IMAGE, MEANS, VARIANCES, VECTOR, VECTOR)),
    functional("batch_norm", call(SIGNAL, MEANS, VARIANCES, VECTOR, VECTOR, True), in_place=True),
    functional("instance_norm", call(SIGNAL), call(IMAGE, None, None, VECTOR, VECTOR),
               call(SIGNAL, MEANS, VARIANCES, use_input_stats=False)),
    alone("batch_norm instance_norm",
          call(SIGNAL, VECTOR, VECTOR, None, None, True, 0.1, 1e-5, False),
          call(IMAGE, None, None, MEANS, VARIANCES, False, 0.1, 1e-5, False)),
    alone("native_layer_norm", call(MATRIX, (4,), VECTOR, VECTOR, 1e-5)),
    alone("native_group_norm", call(SIGNAL, VECTOR, VECTOR, 2, 4, 6, 2, 1e-5)),
    alone("native_batch_norm", call(SIGNAL, VECTOR, VECTOR, None, None, True, 0.1, 1e-5)),

    functional("scaled_dot_product_attention", call(HEADS, HEADS, HEADS),
               call(CUBE, CUBE, CUBE, is_causal=True), call(HEADS, HEADS, HEADS, real(3, 3)),
               call(HEADS, HEADS, HEADS, mask(1, 3), scale=0.3),
               call(HEADS, real(2, 1, 5, 4), real(2, 1, 5, 2), enable_gqa=True)),
    private("_attention_softmax", call(CUBE)),
    private("_attention", call(HEADS, HEADS, HEADS, None, True, 0.5),
            call(HEADS, HEADS, HEADS, constant(real(3, 3)), False, 0.5)),
    functional("multi_head_attention_forward", *(
        call(STEPS, STEPS, STEPS, 4, 2, real(12, 4, low=-1, high=1), real(12), None, None, False,
             0.0, real(4, 4), VECTOR, need_weights=wanted)
        for wanted in (True, False)
    )),
    *map(recurrences, GATES),
    private("_recurrent_layer", call(0, False, STEPS, None, None, MATRIX, real(3, 3), None, None),
            call(3, True, real(2, 4), STATE, STATE, real(12, 4), real(12, 3), real(12), real(12))),

    functional("mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy_with_logits "
               "poisson_nll_loss", *with_reductions(MATRIX, CHANCE)),
    functional("binary_cross_entropy", *with_reductions(CHANCE, CHANCE),
               call(CHANCE, CHANCE, WEIGHTS)),
    functional("binary_cross_entropy_with_logits",
               call(MATRIX, CHANCE, WEIGHTS, pos_weight=WEIGHTS)),
    functional("kl_div", call(MATRIX, CHANCE, reduction="batchmean"),
               call(MATRIX, MATRIX, reduction="none", log_target=True)),
    functional("gaussian_nll_loss", *with_reductions(MATRIX, MATRIX, POSITIVE)),
    functional("soft_margin_loss hinge_embedding_loss", *with_reductions(MATRIX, signs(3, 4))),
    functional("nll_loss cross_entropy", *with_reductions(MATRIX, CLASSES),
               call(MATRIX, listed([3, 1, 0]), WEIGHTS, ignore_index=1),
               call(SIGNAL, integers(2, 6, high=4))),
    functional("cross_entropy", call(MATRIX, CHANCE), call(MATRIX, CLASSES, label_smoothing=0.1)),
    functional("linear_cross_entropy", call(MATRIX, real(4, 4), CLASSES)),
    functional("multi_margin_loss", call(MATRIX, CLASSES), call(MATRIX, CLASSES, 2, 0.5, WEIGHTS)),
    functional("multilabel_margin_loss", call(real(2, 3), listed([[2, 0, -1], [1, -1, 0]]))),
    functional("multilabel_soft_margin_loss", *with_reductions(MATRIX, CHANCE)),
    alone("nn.functional.ctc_loss ctc_loss", call(LOGITS, LABELS, [5, 4], [2, 1]),
          around=_after_log_softmax),
    alone("nn.functional.margin_ranking_loss margin_ranking_loss", call(VECTOR, VECTOR, signs(4))),
    alone("nn.functional.cosine_embedding_loss cosine_embedding_loss",
          call(MATRIX, MATRIX, signs(3))),
    alone("nn.functional.triplet_margin_loss triplet_margin_loss", call(MATRIX, MATRIX, MATRIX),
          call(MATRIX, MATRIX, MATRIX, 2.0, 1.0, swap=True)),
    functional("triplet_margin_with_distance_loss", call(MATRIX, MATRIX, MATRIX)),
    alone("kl_div binary_cross_entropy_with_logits", call(MATRIX, CHANCE, reduction=1)),
    alone("hinge_embedding_loss", call(MATRIX, signs(3, 4))),
    alone("poisson_nll_loss", call(MATRIX, POSITIVE, True, False, 1e-8, 1)),
    private("_pair_loss", *(call(CHANCE, CHANCE, kind, "mean", 0.5) for kind in range(6))),
    private("_clip_gradient_norm _clip_gradient_value", call([MATRIX, VECTOR], 0.5), **UPDATING),
    private("_sgd_update", call(MATRIX, MATRIX, None, 0.1, 0.0, 0.0, 0.2, False, True),
            call(MATRIX, MATRIX, MATRIX, 0.1, 0.9, 0.1, 0.0, True, False), **UPDATING),
    private("_adam_update", *(
        call(MATRIX, MATRIX, COUNT, MATRIX, POSITIVE, largest, 0.1, 0.9, 0.99, 1e-3, 0.2, *flags)
        for largest, *flags in [(None, True, False), (POSITIVE, False, True)]
    ), **UPDATING),
    private("_rmsprop_update",
            call(MATRIX, MATRIX, COUNT, POSITIVE, None, None, 0.1, 0.9, 1e-3, 0.2, 0.0, True),
            call(MATRIX, MATRIX, COUNT, POSITIVE, MATRIX, real(3, 4, low=0, high=0.4), 0.1, 0.9,
                 1e-3, 0.0, 0.5, False), **UPDATING),
    private("_meets_constraint", call(CHANCE, 4, 0, POSITIVE), reads_data=True,
            differentiable=False),
    private("_small_dirichlet_log_prob", call(CHANCE, POSITIVE)),
    private("_class_loss", call(MATRIX, CLASSES, None, -100, "mean", True),
            call(MATRIX, CLASSES, WEIGHTS, -100, "none", False)),
    private("_ctc_loss",
            call(LOGITS.then(torch.Tensor.double), listed([1, 2, 2]), [5, 4], [2, 1], 0, False),
            around=_after_log_softmax),
]
# fmt: on
