"""The products, attention, convolutions and recurrent layers of real models.

Each case is a name, a setup, a statement and the floating-point operations that it stands for.
"""

Case = tuple[str, str, str, float]


def product(rows: int, depth: int, columns: int, form: str = "NN", dtype: str = "float") -> Case:
    """In `form`, T marks a factor that is stored as its transpose."""
    left = f"randn({rows}, {depth})" if form[0] == "N" else f"randn({depth}, {rows}).T"
    right = f"randn({depth}, {columns})" if form[1] == "N" else f"randn({columns}, {depth}).T"
    setup = f"a = torch.{left}.{dtype}(); b = torch.{right}.{dtype}()"
    return f"{dtype} {form} {rows}x{depth}x{columns}", setup, "a @ b", 2.0 * rows * depth * columns


def uncached(depth: int, columns: int, form: str) -> Case:
    """One row against 300 MB of matrices in turn, as when a model generates text."""
    count = (75 << 20) // (depth * columns)
    matrix = f"randn({depth}, {columns})" if form == "NN" else f"randn({columns}, {depth}).T"
    setup = f"a = torch.randn(1, {depth}); weights = [torch.{matrix} for _ in range({count})]"
    name = f"uncached {form} 1x{depth}x{columns}"
    return name, setup, "for b in weights: a @ b", 2.0 * count * depth * columns


def batch(count: int, rows: int, depth: int, columns: int) -> Case:
    setup = (
        f"a = torch.randn({count}, {rows}, {depth}); b = torch.randn({count}, {depth}, {columns})"
    )
    work = 2.0 * count * rows * depth * columns
    return f"bmm {count} of {rows}x{depth}x{columns}", setup, "a @ b", work


def with_backward(case: Case, leaves: str) -> Case:
    name, setup, statement, work = case
    setup += f"\nleaves = [x.requires_grad_() for x in {leaves}]; g = torch.randn_like({statement})"
    statement = f"torch.autograd.grad({statement}, leaves, g)"
    return f"{name}, backward", setup, statement, 3 * work


def attention(samples: int, heads: int, queries: int, keys: int, depth: int, causal: bool) -> Case:
    setup = (
        f"q = torch.randn({samples}, {heads}, {queries}, {depth})\n"
        f"k, v = torch.randn(2, {samples}, {heads}, {keys}, {depth})"
    )
    name = f"attention {samples}x{heads}x{queries}x{keys}x{depth}" + " causal" * causal
    statement = f"F.scaled_dot_product_attention(q, k, v, is_causal={causal})"
    return name, setup, statement, 4.0 * samples * heads * queries * keys * depth


def convolution(
    image: tuple[int, ...],
    filters: int,
    kernel: int,
    stride: int = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    transposed: bool = False,
) -> Case:
    samples, channels, *sizes = image
    outer, inner = (channels, filters) if transposed else (filters, channels)
    weight = (outer, inner // groups, *[kernel] * len(sizes))
    layout = ".to(memory_format=torch.channels_last)" * channels_last
    setup = f"x = torch.randn{image}{layout}; w = torch.randn{weight}{layout}"
    setup += f"; b = torch.randn({filters})"
    function = f"conv{'_transpose' * transposed}{len(sizes)}d"
    padding = (kernel - 1) // 2 if kernel > stride else 0
    statement = f"F.{function}(x, w, b, {stride}, {padding}, groups={groups})"
    name = f"{function} {'x'.join(map(str, image))} to {filters}, k{kernel} s{stride}"
    name += f" g{groups}" * (groups > 1) + " last" * channels_last
    work = 2.0 * samples * channels * filters / groups
    for size in sizes:
        work *= size * kernel / (1 if transposed else stride)
    return name, setup, statement, work


def recurrent(kind: str, steps: int, samples: int, size: int) -> Case:
    setup = f"net = nn.{kind}({size}, {size}).requires_grad_(False)"
    setup += f"; x = torch.randn({steps}, {samples}, {size})"
    work = 4.0 * steps * samples * size * size * (4 if kind == "LSTM" else 3)
    return f"{kind} {steps} steps of {samples}x{size}", setup, "net(x)[0]", work


TRAINED_CONVOLUTIONS = [
    convolution((64, 1, 28, 28), 32, 3),
    convolution((64, 6, 14, 14), 16, 5),
    convolution((32, 64, 16, 16), 64, 3),
    convolution((32, 256, 4, 4), 256, 3),
    convolution((8, 64, 56, 56), 128, 3, 2),
    convolution((8, 256, 14, 14), 1024, 1),
    convolution((8, 144, 28, 28), 144, 3, 1, 144),
    convolution((16, 128, 16, 16), 64, 4, 2, transposed=True),
    convolution((8, 64, 28, 28), 64, 3, channels_last=True),
]
GROUPS: dict[str, list[Case]] = {
    "large products": [
        *(product(size, size, size) for size in (64, 128, 256, 512, 1024)),
        *(product(size, size, size, dtype="double") for size in (300, 1024)),
        product(256, 768, 768, "NT"),
        product(640, 384, 1536, "NT"),
        product(640, 1536, 384, "NT"),
        product(128, 3072, 768, "NN"),
        product(768, 512, 768, "TN"),
        product(64, 8192, 64, "TN"),
        product(4096, 256, 10, "NT"),
    ],
    "few rows": [
        *(product(rows, 768, 3072, "NT") for rows in (1, 4, 16, 32, 64)),
        product(6, 384, 384, "NT"),
        product(12, 384, 1536, "NT"),
        product(12, 1536, 384, "NT"),
        *(product(rows, 768, 2304) for rows in (1, 8, 32)),
    ],
    "half precision": [
        *(product(rows, 768, 3072, "NT", "bfloat16") for rows in (1, 8, 128)),
        product(1, 768, 3072, "NT", "half"),
        product(1, 768, 3072, "NN", "bfloat16"),
    ],
    "batches": [
        batch(128, 64, 1, 64),
        batch(128, 1, 64, 64),
        batch(128, 64, 64, 1),
        batch(50, 16, 8, 32),
        batch(50, 16, 32, 4),
        batch(1000, 8, 8, 8),
        batch(96, 128, 64, 128),
    ],
    "attention": [
        attention(1, 12, 128, 128, 64, True),
        attention(1, 12, 1, 256, 64, False),
        attention(32, 12, 20, 20, 32, False),
        attention(1, 12, 197, 197, 64, False),
        attention(1, 4, 1024, 1024, 64, True),
        with_backward(attention(4, 8, 128, 128, 64, True), "(q, k, v)"),
        with_backward(attention(1, 4, 512, 512, 64, False), "(q, k, v)"),
    ],
    "convolution": [
        convolution((1, 3, 224, 224), 64, 7, 2),
        *(convolution((1, 64 << i, 56 >> i, 56 >> i), 64 << i, 3) for i in range(4)),
        *(convolution((12, 64 << i, 56 >> i, 56 >> i), 64 << i, 3) for i in range(4)),
        convolution((1, 64, 56, 56), 128, 3, 2),
        convolution((1, 256, 14, 14), 512, 3, 2),
        convolution((1, 128, 28, 28), 256, 1, 2),
        convolution((1, 256, 56, 56), 64, 1),
        convolution((32, 16, 32, 32), 32, 3),
        convolution((1, 3, 224, 224), 768, 16, 16),
        convolution((1, 64, 128, 128), 3, 3),
        convolution((1, 96, 56, 56), 96, 3, 1, 96),
        convolution((32, 64, 12, 12), 64, 3, 1, 64),
        convolution((1, 96, 112, 112), 96, 3, 2, 96),
        convolution((1, 384, 14, 14), 384, 7, 1, 384),
        convolution((1, 960, 7, 7), 960, 3, 1, 960),
        convolution((1, 128, 56, 56), 128, 3, 1, 32),
        convolution((1, 96, 56, 56), 96, 3, 1, 96, channels_last=True),
        convolution((1, 128, 28, 28), 128, 3, channels_last=True),
        convolution((1, 256, 28, 28), 128, 1, channels_last=True),
        convolution((1, 128, 32, 32), 64, 2, 2, transposed=True),
        convolution((4, 80, 1000), 256, 3),
        convolution((1, 16, 16, 32, 32), 32, 3),
    ],
    "convolution, backward": [with_backward(case, "(x, w, b)") for case in TRAINED_CONVOLUTIONS],
    "from main memory": [
        uncached(*shape, form) for shape in [(768, 3072), (3072, 768)] for form in ("NN", "NT")
    ],
    "recurrent": [
        recurrent("LSTM", 20, 32, 256),
        recurrent("LSTM", 50, 1, 512),
        recurrent("LSTM", 20, 64, 512),
        recurrent("GRU", 30, 16, 256),
        with_backward(recurrent("LSTM", 20, 32, 256), "(x, *net.parameters())"),
    ],
}
