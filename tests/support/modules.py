"""Layers and their arguments, as text that runs in either library."""

import importlib

# A module, then its arguments. `x(*shape)` is a leaf, and `i(limit, *shape)` holds indices.
MODULES = """
nn.Sequential(nn.Linear(3, 4), nn.ReLU(True), nn.Sequential(nn.GELU(), nn.Dropout(0.3))) | x(5, 3)
nn.Sequential(nn.ELU(), nn.LeakyReLU(0.2), nn.PReLU(), nn.Softplus(), nn.Hardtanh()) | x(5, 3)
nn.Sequential(nn.Hardshrink(), nn.Hardsigmoid(), nn.ReLU6(), nn.LogSoftmax(1), nn.GLU()) | x(5, 4)
nn.Bilinear(2, 3, 4) | x(5, 2), x(5, 3)
nn.Conv1d(2, 4, 4, padding="same", padding_mode="circular", groups=2) | x(2, 2, 7)
nn.Conv2d(2, 3, (2, 3), 2, 1, bias=False, padding_mode="reflect") | x(2, 5, 6)
nn.ConvTranspose2d(2, 4, 3, 2, groups=2, dilation=2) | x(1, 2, 3, 3), (10, 9)
nn.LazyConvTranspose1d(4, 3, groups=2) | x(1, 6, 3)
nn.Sequential(nn.LazyLinear(3), nn.LazyInstanceNorm1d(), nn.LazyBatchNorm1d()) | x(2, 4, 5)
nn.BatchNorm2d(2, momentum=None, bias=False) | x(3, 2, 2, 2)
nn.InstanceNorm1d(2, affine=True, track_running_stats=True) | x(2, 5)
nn.Sequential(nn.GroupNorm(2, 4), nn.LayerNorm(3), nn.RMSNorm((4, 3))) | x(2, 4, 3)
nn.Sequential(nn.MaxPool2d(2), nn.AvgPool1d(2), nn.LPPool1d(2, 2), nn.Flatten(0)) | x(2, 8, 8)
nn.Sequential(nn.ZeroPad2d(1), nn.ConstantPad1d(1, 2.0), nn.ReplicationPad2d(1)) | x(1, 2, 2)
nn.Sequential(nn.Upsample(scale_factor=2), nn.PixelUnshuffle(2), nn.Unfold(2)) | x(1, 1, 3, 3)
nn.Sequential(nn.UpsamplingBilinear2d(5), nn.ChannelShuffle(2)) | x(1, 4, 3, 3)
nn.Unflatten(1, (2, 2)) | x(1, 4)
nn.FractionalMaxPool2d(2, output_ratio=0.5) | x(1, 2, 8, 8)
nn.Embedding(5, 2, padding_idx=-1, max_norm=1.0) | i(5, 9)
nn.EmbeddingBag(5, 2, mode="max") | i(5, 3, 2)
nn.RNN(2, 3, 2, "relu", False, True) | x(2, 4, 2)
nn.GRU(2, 9, 3, dropout=0.4, bidirectional=True) | x(6, 2, 2), x(6, 2, 9)
nn.LSTM(2, 4, 2, proj_size=3, bidirectional=True) | x(4, 2), (x(4, 3), x(4, 4))
nn.LSTM(2, 3, bidirectional=True) | \
U.rnn.pack_padded_sequence(x(4, 3, 2), [2, 4, 2], False, False), \
(x(2, 3, 3), x(2, 3, 3))
nn.LSTM(2, 3) | x(4, 0, 2)
nn.LSTMCell(2, 3, bias=False) | x(2)
nn.MultiheadAttention(4, 2, 0.2, add_bias_kv=True, add_zero_attn=True, kdim=3) | \
x(2, 2, 4), x(5, 2, 3), x(5, 2, 4), i(2, 2, 5) > 0
nn.TransformerEncoderLayer(4, 2, 8, 0.2, "gelu", batch_first=True, norm_first=True) | x(2, 3, 4)
nn.TransformerEncoderLayer(4, 2, 8, 0.2) | x(3, 2, 4)
nn.Transformer(4, 2, 2, 1, 8, 0.0) | x(3, 2, 4), x(4, 2, 4), None, \
nn.Transformer.generate_square_subsequent_mask(4)
nn.AdaptiveLogSoftmaxWithLoss(16, 9, [3, 5], 2.0) | x(7, 16), i(9, 7)
nn.CrossEntropyLoss(torch.rand(3), ignore_index=1, label_smoothing=0.2) | x(4, 3, 2), i(3, 4, 2)
nn.BCEWithLogitsLoss(torch.rand(3), pos_weight=torch.rand(3)) | x(2, 3), x(2, 3).sigmoid()
nn.LinearCrossEntropyLoss(3, 4, out_features=(2,), bias=True) | x(5, 3), i(4, 5, 2)
nn.CTCLoss(blank=1) | x(6, 2, 4), i(2, 2, 3) + 2, [6, 5], [3, 1]
P.random_unstructured(P.ln_structured(nn.Linear(5, 4), "weight", 1, 2, 0), "weight", 0.4) | x(5)
P.random_structured(P.l1_unstructured(nn.Conv1d(5, 4, 2), "weight", 7), "weight", 2, 1) | x(5, 3)
P.ln_structured(P.ln_structured(nn.Linear(5, 4), "weight", 1, 1, -1), "weight", 0.5, 2, 1) | x(5)
P.custom_from_mask(P.identity(nn.Linear(2, 3), "bias"), "bias", i(2, 3)) | x(2)
U.weight_norm(nn.Conv1d(2, 3, 2), dim=None) | x(2, 4)
U.spectral_norm(nn.ConvTranspose1d(2, 3, 2)) | x(2, 4)
U.parametrizations.weight_norm(nn.Linear(2, 3), dim=1) | x(2)
U.parametrizations.spectral_norm(nn.Linear(4, 3)) | x(4)
U.parametrizations.orthogonal(nn.Linear(3, 3)) | x(3)
U.parametrizations.orthogonal(nn.Linear(4, 2)) | x(4)
U.parametrizations.orthogonal(nn.Linear(2, 4), orthogonal_map="cayley") | x(2)
U.parametrizations.orthogonal(nn.Linear(2, 4), use_trivialization=False) | x(2)
"""


def leaves_of(value):
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves_of(item)]
    return [value]


def names_in(torch, made):
    def x(*shape):
        made.append(torch.randn(shape, requires_grad=True))
        return made[-1]

    torch.manual_seed(0)
    nn = torch.nn
    prune = importlib.import_module(f"{torch.__name__}.nn.utils.prune")
    short = {"P": prune, "F": nn.functional, "U": nn.utils, "init": nn.init}
    return {"torch": torch, "nn": nn, "x": x, "i": lambda n, *s: torch.randint(n, s), **short}
