"""What `SummaryWriter` leaves in its folder, read back with TensorBoard."""

import gc
import importlib
import io
import subprocess
import sys
import threading

import numpy as np
import pytest

import rushlight as torch
from rushlight import nn

pytest.importorskip("tensorboard")
from google.protobuf import text_format
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.plugins.custom_scalar.layout_pb2 import Layout
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig

from rushlight.utils.tensorboard import SummaryWriter


def read(folder):
    return EventAccumulator(str(folder)).Reload()


def curve(folder, tag):
    return [(point.step, point.value) for point in read(folder).Scalars(tag)]


def log_everything(library, folder):
    """The events of each subfolder, and the bytes of each other file."""
    module = importlib.import_module(f"{library.__name__}.utils.tensorboard")
    x = library.arange(48).view(4, 3, 2, 2) / 64
    when = {"global_step": 3, "walltime": 7.0}
    with module.SummaryWriter(folder) as writer:
        writer.add_scalar("a", x.sum(), **when)
        writer.add_scalars("b/c", {"d": 1, "e/f": x.max()}, **when)
        writer.add_hparams({"g": 0.5}, {"h": 2}, run_name="trial", global_step=3)
        writer.add_tensor("i", x, **when)
        writer.add_text("j", "words", **when)
        writer.add_histogram("k", x - 0.25, **when)
        writer.add_histogram("l", x, max_bins=99, **when)
        writer.add_histogram_raw("m", 1, 2, 3, 4, 5, [6], [7], **when)
        writer.add_pr_curve("n", x.flip(0) > 0.3, x, num_thresholds=9, **when)
        writer.add_pr_curve_raw("o", *x.view(6, 8).numpy(), num_thresholds=8, **when)
        writer.add_image("p", x[0], **when)
        writer.add_images("q", x, **when)
        writer.add_image_with_boxes("r", x.view(3, 4, 4), library.zeros(1, 4), **when)
        writer.add_audio("s", x.flatten(), sample_rate=100, **when)
        writer.add_mesh("t", x.view(2, 8, 3), colors=x.view(2, 8, 3) * 2, **when)
        writer.add_custom_scalars_marginchart(["a", "b", "c"], "u", "v")
        writer.add_embedding(x.view(4, 12), [[1, "a"]] * 4, x, 3, "w/x", ["y", "z"])
    found = {}
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        if "tfevents" in path.name:
            events = LegacyEventFileLoader(str(path)).Load()
            found[path.parent.relative_to(folder)] = [
                (event.step, event.wall_time == 7, event.summary) for event in events
            ]
        else:
            found[path.relative_to(folder)] = path.read_bytes()
    return found


def test_a_run_is_logged_as_pytorch_logs_it(tmp_path):
    expected = log_everything(pytest.importorskip("torch"), tmp_path / "theirs")
    assert len(expected) == 8 and log_everything(torch, tmp_path / "ours") == expected


def test_a_closed_writer_carries_on_and_purges_once(tmp_path):
    with SummaryWriter(tmp_path, filename_suffix=".first") as writer:
        for step in range(4):
            writer.add_scalar("a", 1, torch.tensor(step))
            writer.add_scalars("b", {"c": 1}, step)
    # TensorBoard reads files in the order of their names, which within a second is not their age.
    for path in list(tmp_path.rglob("*.first")):
        path.rename(path.with_name("events.out.tfevents.0"))
    writer = SummaryWriter(tmp_path, purge_step=2)
    writer.add_scalar("a", 2, 2)
    writer.add_scalars("b", {"c": 2}, 2)
    writer.close()
    assert curve(tmp_path, "a") == curve(tmp_path / "b_c", "b") == [(0, 1), (1, 1), (2, 2)]
    writer.add_scalar("a", 3, 3)
    writer.flush()
    events = [e for p in tmp_path.glob("events*") for e in LegacyEventFileLoader(str(p)).Load()]
    assert sum(event.HasField("session_log") for event in events) == 1
    assert sum(event.step == 3 for event in events) == 2


def test_the_default_folder_ends_with_the_comment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with SummaryWriter(comment="_first") as writer:
        assert [tmp_path / writer.get_logdir()] == list(tmp_path.glob("runs/*_first"))


def test_no_event_is_lost_at_exit_or_in_a_forked_worker(tmp_path):
    code = """if True:
        import multiprocessing
        from rushlight.utils.tensorboard import SummaryWriter
        writer = SummaryWriter(".")
        def log(tag):
            for step in range(50):
                writer.add_scalar(tag, step, step)
        worker = multiprocessing.get_context("fork").Process(target=log, args=["child"])
        worker.start()
        worker.join()
        log("parent")
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, timeout=120)
    assert curve(tmp_path, "child") == curve(tmp_path, "parent") == [(n, n) for n in range(50)]


def test_a_forgotten_writer_ends_its_thread(tmp_path):
    before = set(threading.enumerate())
    SummaryWriter(tmp_path).add_scalar("a", 1, 5)
    gc.collect()
    assert set(threading.enumerate()) <= before and curve(tmp_path, "a") == [(5, 1)]


@pytest.fixture
def writer(tmp_path):
    with SummaryWriter(tmp_path / "run") as opened:
        yield opened


def test_tags_stay_inside_the_folder(writer, tmp_path):
    writer.add_scalars("a", {"b/../../c": 1})
    writer.add_embedding(torch.ones(1, 1), tag="..")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert (writer.log_dir / "00000/%2e%2e/tensors.tsv").read_text() == "1.0\n"


def test_charts_accumulate(writer):
    writer.add_custom_scalars_multilinechart(["a", "b"], title="first")
    writer.add_custom_scalars_marginchart(["a", "b", "c"], title="second")
    writer.flush()
    latest = read(writer.log_dir).Tensors("custom_scalars__config__")[-1]
    (category,) = Layout.FromString(latest.tensor_proto.string_val[0]).category
    assert [chart.title for chart in category.chart] == ["first", "second"]


def embeddings(folder):
    text = (folder / "projector_config.pbtxt").read_text()
    return text_format.Parse(text, ProjectorConfig()).embeddings


def test_embeddings_of_earlier_writers_stay_listed_once(tmp_path):
    for step in 1, 2, 2:
        with SummaryWriter(tmp_path) as writer:
            writer.add_embedding(torch.ones(1, 2), global_step=step, tag='"é')
    assert [each.tensor_name for each in embeddings(tmp_path)] == ['"é:00001', '"é:00002']


@pytest.mark.parametrize(
    ("metadata", "header", "lines"),
    [
        (["a\tb\nc", " "], None, ["a\\tb\\nc", "' '"]),
        (torch.tensor([4, 5]), None, ["4", "5"]),
        (["é", "b"], ["word"], ["word\trow", "é\t0", "b\t1"]),
    ],
)
def test_each_point_keeps_its_own_label(writer, metadata, header, lines):
    writer.add_embedding(torch.eye(2), metadata, metadata_header=header)
    path = writer.log_dir / embeddings(writer.log_dir)[0].metadata_path
    assert path.read_text("utf-8").splitlines() == lines


@pytest.mark.parametrize(("height", "width"), [(2, 2), (5, 2), (2, 5)])
def test_each_point_keeps_its_own_thumbnail(writer, height, width):
    shades = torch.arange(1, 8).byte().view(7, 1, 1, 1)
    writer.add_embedding(torch.eye(7), label_img=shades.expand(7, 1, height, width))
    sprite = Image.open(writer.log_dir / embeddings(writer.log_dir)[0].sprite.image_path)
    assert sprite.width == sprite.height and sprite.width % width == 0
    assert np.array(sprite)[::height, ::width, 0].ravel()[:7].tolist() == [*range(1, 8)]


def test_a_refused_embedding_leaves_no_files(writer):
    with pytest.raises(AssertionError, match="label_img has 1 rows for 2 points"):
        writer.add_embedding(torch.eye(2), ["a", "b"], torch.ones(1, 1, 1, 1))
    assert len(list(writer.log_dir.iterdir())) == 1


def test_figures_are_drawn_side_by_side_and_closed_if_asked(writer):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    red, blue = (
        pyplot.figure(figsize=(1, height), dpi=2, facecolor=colour)
        for colour, height in (("red", 2), ("blue", 1))
    )
    canvas = red.canvas
    writer.add_figure("one", red, close=False)
    assert pyplot.fignum_exists(red.number) and red.canvas is canvas
    writer.add_figure("both", [red, blue])
    assert not pyplot.fignum_exists(red.number)
    writer.flush()
    picture = Image.open(io.BytesIO(read(writer.log_dir).Images("both")[0].encoded_image_string))
    assert np.array(picture)[::2, ::2].tolist() == [
        [[255, 0, 0], [0, 0, 255]],
        [[255, 0, 0], [255, 255, 255]],
    ]


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.norm = nn.Linear(3, 4), nn.BatchNorm1d(2)

    def forward(self, x, shift):
        first, second = self.layer(x).chunk(2, 1)
        first[0] = shift
        return {"out": self.norm(second).T @ first}


def test_a_graph_joins_the_operations_and_leaves_the_model_as_it_was(writer, capsys):
    model = Gate()
    model.layer.eval()
    writer.add_graph(model, (torch.ones(5, 3), torch.ones(2)), verbose=True)
    writer.flush()
    nodes = {node.name: node for node in read(writer.log_dir).Graph().node}

    def formula(source):
        name, colon, index = source.partition(":")
        inputs = ", ".join(map(formula, nodes[name].input))
        return nodes[name].op + f"({inputs})" * bool(inputs) + colon + index

    halves = "chunk(linear(Input, Parameter, Parameter))"
    norm = f"batch_norm({halves}:1, Buffer, Buffer, Parameter, Parameter)"
    assert formula("output/0") == f"Output(matmul(T({norm}), setitem({halves}, Input)))"
    (linear,) = (node for node in nodes.values() if node.op == "linear")
    assert linear.name.startswith("Gate/Linear[layer]/") and linear.name in capsys.readouterr().out
    assert [dim.size for dim in linear.attr["_output_shapes"].list.shape[0].dim] == [5, 4]
    assert [module.training for module in model.modules()] == [True, False, True]
    assert model.norm.num_batches_tracked == 0 and not model._forward_hooks


def test_a_model_that_fails_is_left_as_it_was(writer):
    model = Gate()
    with pytest.raises(RuntimeError):
        writer.add_graph(model, [torch.ones(5, 9), 0])
    assert model.training and not model.layer._forward_pre_hooks and torch.is_grad_enabled()


def test_an_onnx_graph_keeps_its_edges(writer, tmp_path):
    onnx = pytest.importorskip("onnx")
    body = "g (float[4] x) => (float[2] y) { a, b = Split <num_outputs = 2> (x) y = Add(b, a) }"
    onnx.save(onnx.helper.make_model(onnx.parser.parse_graph(body)), tmp_path / "model.onnx")
    writer.add_onnx_graph(tmp_path / "model.onnx")
    writer.flush()
    assert [(node.name, node.op, node.input) for node in read(writer.log_dir).Graph().node] == [
        ("x", "Input", []),
        ("a", "Split", ["x"]),
        ("y", "Add", ["a:1", "a"]),
    ]
