"""The writers of event files."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Mapping, Sequence
from typing import Any, Self, SupportsInt

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary

from . import summary
from ._file_writer import FileWriter
from ._media import render_figures as _render_figures
from ._statistics import tensorflow_bins as _tensorflow_bins

__all__ = ["FileWriter", "SummaryWriter"]

_Step = SupportsInt | None


class SummaryWriter:
    """Logs a run into `log_dir`, by default `runs/<date>_<host><comment>`.

    Values may be tensors or arrays, and `walltime` defaults to now. `purge_step` hides what earlier
    runs logged from that step on. The other arguments go to each `FileWriter`.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        self.log_dir = log_dir or os.path.join(
            "runs", f"{time.strftime('%b%d_%H-%M-%S')}_{socket.gethostname()}{comment}"
        )
        self.purge_step = purge_step
        self.max_queue = max_queue
        self.flush_secs = flush_secs
        self.filename_suffix = filename_suffix
        self.default_bins = _tensorflow_bins()
        self.file_writer: FileWriter | None = None
        self.all_writers: dict[str, FileWriter] | None = None
        self._purged: set[str] = set()
        self._charts: dict[str, dict[str, Sequence[Any]]] = {}
        self._get_file_writer()

    def _writer_for(self, folder: str) -> FileWriter:
        writers = self.all_writers = self.all_writers or {}
        if folder not in writers:
            writer = FileWriter(folder, self.max_queue, self.flush_secs, self.filename_suffix)
            writers[folder] = writer
            if self.purge_step is not None and folder not in self._purged:
                self._purged.add(folder)
                writer.add_event(Event(file_version="brain.Event:2"), self.purge_step)
                writer.add_event(Event(session_log={"status": "START"}), self.purge_step)
        return writers[folder]

    def _get_file_writer(self) -> FileWriter:
        """Lightning calls this."""
        if self.file_writer is None:
            self.file_writer = self._writer_for(str(self.log_dir))
        return self.file_writer

    def _add(self, made: Summary, step: _Step = None, walltime: float | None = None) -> None:
        self._get_file_writer().add_summary(made, step, walltime)

    def get_logdir(self) -> str | os.PathLike[str]:
        """The run's folder."""
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: _Step = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """Log a point of a curve."""
        made = summary.scalar(tag, scalar_value, None, new_style, double_precision)
        self._add(made, global_step, walltime)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: _Step = None,
        walltime: float | None = None,
    ) -> None:
        """Log a point on each of several curves in one chart. Each has a folder of its own."""
        walltime = time.time() if walltime is None else walltime
        for tag, value in tag_scalar_dict.items():
            made = summary.scalar(main_tag, value)
            # No tag may lead out of the run's folder.
            name = f"{main_tag.replace('/', '_')}_{tag}".replace("/..", "/%2e%2e")
            writer = self._writer_for(os.path.join(self.log_dir, name))
            writer.add_summary(made, global_step, walltime)

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        hparam_domain_discrete: Mapping[str, Sequence[Any]] | None = None,
        run_name: str | None = None,
        global_step: _Step = None,
    ) -> None:
        """Log settings and their results, in the subfolder `run_name`, by default the time."""
        summaries = [*summary.hparams(hparam_dict, metric_dict, hparam_domain_discrete)]
        summaries += [summary.scalar(tag, value) for tag, value in metric_dict.items()]
        folder = os.path.join(self.log_dir, run_name or str(time.time()))
        writer = FileWriter(folder, self.max_queue, self.flush_secs, self.filename_suffix)
        for made in summaries:
            writer.add_summary(made, global_step)
        writer.close()

    def add_tensor(
        self, tag: str, tensor: Any, global_step: _Step = None, walltime: float | None = None
    ) -> None:
        """Log a whole tensor."""
        self._add(summary.tensor_proto(tag, tensor), global_step, walltime)

    def add_text(
        self, tag: str, text_string: str, global_step: _Step = None, walltime: float | None = None
    ) -> None:
        """Log Markdown."""
        self._add(summary.text(tag, text_string), global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: _Step = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """Log a distribution. `bins` is "tensorflow", or as for `numpy.histogram`."""
        if isinstance(bins, str) and bins == "tensorflow":
            bins = self.default_bins
        self._add(summary.histogram(tag, values, bins, max_bins), global_step, walltime)

    def add_histogram_raw(
        self,
        tag: str,
        min: Any,
        max: Any,
        num: Any,
        sum: Any,
        sum_squares: Any,
        bucket_limits: Any,
        bucket_counts: Any,
        global_step: _Step = None,
        walltime: float | None = None,
    ) -> None:
        """Log a distribution from its totals, and each bucket's right edge and count."""
        totals = min, max, num, sum, sum_squares
        made = summary.histogram_raw(tag, *totals, bucket_limits, bucket_counts)
        self._add(made, global_step, walltime)

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: _Step = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Log precision against recall, for labels of 0 or 1 and the probabilities of 1."""
        made = summary.pr_curve(tag, labels, predictions, num_thresholds, weights)
        self._add(made, global_step, walltime)

    def add_pr_curve_raw(
        self,
        tag: str,
        true_positive_counts: Any,
        false_positive_counts: Any,
        true_negative_counts: Any,
        false_negative_counts: Any,
        precision: Any,
        recall: Any,
        global_step: _Step = None,
        num_thresholds: int = 127,
        weights: None = None,
        walltime: float | None = None,
    ) -> None:
        """Log precision against recall, from values for each threshold."""
        positives = true_positive_counts, false_positive_counts
        negatives = true_negative_counts, false_negative_counts
        made = summary.pr_curve_raw(
            tag, *positives, *negatives, precision, recall, num_thresholds, weights
        )
        self._add(made, global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: _Step = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """Log a picture. uint8 runs from 0 to 255, and other dtypes from 0 to 1."""
        self._add(summary.image(tag, img_tensor, dataformats=dataformats), global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: _Step = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """Log a batch of pictures as one, in rows of eight."""
        self._add(summary.image(tag, img_tensor, dataformats=dataformats), global_step, walltime)

    def add_image_with_boxes(
        self,
        tag: str,
        img_tensor: Any,
        box_tensor: Any,
        global_step: _Step = None,
        walltime: float | None = None,
        rescale: float = 1,
        dataformats: str = "CHW",
        labels: Sequence[str] | None = None,
    ) -> None:
        """Log a picture with a box for each row of left, top, right and bottom."""
        made = summary.image_boxes(tag, img_tensor, box_tensor, rescale, dataformats, labels)
        self._add(made, global_step, walltime)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: _Step = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        """Log a Matplotlib figure, or a list of them, as a picture."""
        pixels = _render_figures(figure if isinstance(figure, list | tuple) else [figure], close)
        self._add(summary.image(tag, pixels, dataformats="NHWC"), global_step, walltime)

    def add_video(
        self,
        tag: str,
        vid_tensor: Any,
        global_step: _Step = None,
        fps: float = 4,
        walltime: float | None = None,
    ) -> None:
        """Log a batch of films of shape (N, T, C, H, W) as a GIF."""
        self._add(summary.video(tag, vid_tensor, fps), global_step, walltime)

    def add_audio(
        self,
        tag: str,
        snd_tensor: Any,
        global_step: _Step = None,
        sample_rate: int = 44100,
        walltime: float | None = None,
    ) -> None:
        """Log one channel of sound, between -1 and 1."""
        self._add(summary.audio(tag, snd_tensor, sample_rate), global_step, walltime)

    def add_mesh(
        self,
        tag: str,
        vertices: Any,
        colors: Any = None,
        faces: Any = None,
        config_dict: Mapping[str, Any] | None = None,
        global_step: _Step = None,
        walltime: float | None = None,
    ) -> None:
        """Log meshes or point clouds. Each part is (B, N, 3); `config_dict` is for three.js."""
        self._add(summary.mesh(tag, vertices, colors, faces, config_dict), global_step, walltime)

    def add_embedding(
        self,
        mat: Any,
        metadata: Any = None,
        label_img: Any = None,
        global_step: _Step = None,
        tag: str = "default",
        metadata_header: Sequence[str] | None = None,
    ) -> None:
        """Log the rows of `mat` for the projector, with a label and an NCHW thumbnail for each.

        With `metadata_header`, each point has a label for each of its columns.
        """
        from ._projector import write_embedding

        step = 0 if global_step is None else int(global_step)
        write_embedding(str(self.log_dir), tag, step, mat, metadata, metadata_header, label_img)

    def add_graph(
        self,
        model: Any,
        input_to_model: Any = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
    ) -> None:
        """Log the operations of one call of `model`, which `verbose` also prints.

        They are recorded as they run, so lists and dictionaries are safe in a strict trace too.
        """
        from ._graphs import record_graph

        graph = record_graph(model, input_to_model)
        for node in graph.node if verbose else ():
            print(f"{node.name} = {node.op}({', '.join(node.input)})")
        self._get_file_writer().add_onnx_graph(graph)

    def add_onnx_graph(self, prototxt: Any) -> None:
        """Log the graph in an ONNX file. Needs the onnx package."""
        from ._graphs import read_onnx_graph

        self._get_file_writer().add_onnx_graph(read_onnx_graph(prototxt))

    def add_custom_scalars(self, layout: Mapping[str, Mapping[str, Sequence[Any]]]) -> None:
        """Add charts that combine scalars, laid out as for `summary.custom_scalars`."""
        # TensorBoard reads one layout for a run, so each holds the charts of those before it.
        charts = self._charts | {
            category: {**self._charts.get(category, {}), **layout[category]} for category in layout
        }
        self._add(summary.custom_scalars(charts))
        self._charts = charts

    def add_custom_scalars_multilinechart(
        self, tags: Sequence[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """Add a chart with a line for each of these scalars."""
        self.add_custom_scalars({category: {title: ["Multiline", tags]}})

    def add_custom_scalars_marginchart(
        self, tags: Sequence[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """Add a chart of three scalars: a value, and its lower and upper margins."""
        self.add_custom_scalars({category: {title: ["Margin", tags]}})

    def flush(self) -> None:
        """Wait until everything logged so far is written."""
        for writer in list((self.all_writers or {}).values()):
            writer.flush()

    def close(self) -> None:
        """Flush and end the files. Logging again begins new ones."""
        writers, self.file_writer, self.all_writers = self.all_writers or {}, None, None
        for writer in writers.values():
            writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
