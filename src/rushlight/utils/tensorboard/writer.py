"""Writing summaries to a run's folder. `global_step` is a point's x, and `walltime` its time."""

from __future__ import annotations

import os
import socket
import time
from typing import Any, NoReturn, Self

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from ..._base import late
from . import _projector, summary
from ._graphs import graph_def
from ._pictures import rendered

Step = int | None
Time = float | None


class FileWriter:
    """One file of events, which a thread writes."""

    def __init__(
        self, log_dir: Any, max_queue: int = 10, flush_secs: int = 120, filename_suffix: str = ""
    ) -> None:
        self._settings = str(log_dir), max_queue, flush_secs, filename_suffix
        self.reopen()

    def reopen(self) -> None:
        """Start a new file, after close()."""
        self.event_writer = EventFileWriter(*self._settings)

    def get_logdir(self) -> str:
        return self._settings[0]

    def add_event(self, event: Any, step: Step = None, walltime: Time = None) -> None:
        event.wall_time = time.time() if walltime is None else walltime
        if step is not None:
            event.step = int(step)
        self.event_writer.add_event(event)

    def add_summary(self, summary: Any, global_step: Step = None, walltime: Time = None) -> None:
        self.add_event(Event(summary=summary), global_step, walltime)

    def flush(self) -> None:
        self.event_writer.flush()

    def close(self) -> None:
        self.event_writer.close()


class SummaryWriter:
    """Logs to `log_dir`, by default a new folder in `runs` whose name ends with `comment`.

    TensorBoard hides earlier events from `purge_step` on, as after a crash.
    """

    def __init__(
        self,
        log_dir: Any = None,
        comment: str = "",
        purge_step: Step = None,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str = "",
    ) -> None:
        name = f"{time.strftime('%b%d_%H-%M-%S')}_{socket.gethostname()}{comment}"
        self.log_dir, self.purge_step = log_dir or os.path.join("runs", name), purge_step
        self.max_queue, self.flush_secs = max_queue, flush_secs
        self.filename_suffix = filename_suffix
        self.file_writer: FileWriter | None = None
        self.all_writers: dict[str, FileWriter] = {}
        sizes = 1e-12 * 1.1 ** np.arange(774)  # up to 1e20
        self.default_bins = [*(-sizes[::-1]).tolist(), 0, *sizes.tolist()]
        self._get_file_writer()

    def _writer_for(self, folder: str) -> FileWriter:
        if folder not in self.all_writers:
            settings = self.max_queue, self.flush_secs, self.filename_suffix
            self.all_writers[folder] = FileWriter(folder, *settings)
        return self.all_writers[folder]

    def _get_file_writer(self) -> FileWriter:
        self.file_writer = writer = self._writer_for(str(self.log_dir))
        if (step := self.purge_step) is not None:
            writer.add_event(Event(file_version="brain.Event:2"), step)
            writer.add_event(Event(session_log=SessionLog(status=SessionLog.START)), step)
            self.purge_step = None
        return writer

    def _add(self, summary: Any, step: Step = None, walltime: Time = None) -> None:
        self._get_file_writer().add_summary(summary, step, walltime)

    def get_logdir(self) -> Any:
        """The run's folder."""
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Step = None,
        walltime: Time = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """A point of a curve."""
        point = summary.scalar(tag, scalar_value, None, new_style, double_precision)
        self._add(point, global_step, walltime)

    def add_scalars(
        self, main_tag: str, tag_scalar_dict: Any, global_step: Step = None, walltime: Time = None
    ) -> None:
        """A point of each of several curves in one chart. Each curve is a run of its own."""
        for tag, value in tag_scalar_dict.items():
            writer = self._writer_for(f"{self.log_dir}/{main_tag.replace('/', '_')}_{tag}")
            writer.add_summary(summary.scalar(main_tag, value), global_step, walltime)

    def add_hparams(
        self,
        hparam_dict: dict[str, Any],
        metric_dict: dict[str, Any],
        hparam_domain_discrete: Any = None,
        run_name: str | None = None,
        global_step: Step = None,
    ) -> None:
        """Settings and the results that they gave, as a run within this one."""
        parts = summary.hparams(hparam_dict, metric_dict, hparam_domain_discrete)
        with SummaryWriter(os.path.join(self.log_dir, run_name or str(time.time()))) as run:
            for part in parts:
                run._add(part, global_step)
            for tag, value in metric_dict.items():
                run.add_scalar(tag, value, global_step)

    def add_tensor(
        self, tag: str, tensor: Any, global_step: Step = None, walltime: Time = None
    ) -> None:
        """A whole tensor."""
        self._add(summary.tensor_proto(tag, tensor), global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Step = None,
        bins: Any = "tensorflow",
        walltime: Time = None,
        max_bins: int | None = None,
    ) -> None:
        """By default each bin is a tenth wider than the one before; other `bins` are NumPy's."""
        bins = self.default_bins if isinstance(bins, str) and bins == "tensorflow" else bins
        self._add(summary.histogram(tag, values, bins, max_bins), global_step, walltime)

    def add_histogram_raw(
        self,
        tag: str,
        min: float,
        max: float,
        num: float,
        sum: float,
        sum_squares: float,
        bucket_limits: Any,
        bucket_counts: Any,
        global_step: Step = None,
        walltime: Time = None,
    ) -> None:
        """A histogram that is counted already."""
        counts = min, max, num, sum, sum_squares, bucket_limits, bucket_counts
        self._add(summary.histogram_raw(tag, *counts), global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Step = None,
        walltime: Time = None,
        dataformats: str = "CHW",
    ) -> None:
        """A picture of uint8, or of floats from 0 to 1. It needs Pillow."""
        self._add(summary.image(tag, img_tensor, 1, dataformats), global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Step = None,
        walltime: Time = None,
        dataformats: str = "NCHW",
    ) -> None:
        """A batch of pictures, in rows of eight."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_image_with_boxes(
        self,
        tag: str,
        img_tensor: Any,
        box_tensor: Any,
        global_step: Step = None,
        walltime: Time = None,
        rescale: float = 1,
        dataformats: str = "CHW",
        labels: Any = None,
    ) -> None:
        """A picture with rows of (left, top, right, bottom) drawn on it."""
        labels = [labels] if isinstance(labels, str) else labels
        if labels and len(labels) != len(box_tensor):
            raise ValueError(f"there are {len(labels)} labels for {len(box_tensor)} boxes")
        picture = summary.image_boxes(tag, img_tensor, box_tensor, rescale, dataformats, labels)
        self._add(picture, global_step, walltime)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: Step = None,
        close: bool = True,
        walltime: Time = None,
    ) -> None:
        """A figure of Matplotlib's, or a list of them."""
        pictures = [rendered(x, close) for x in (figure if isinstance(figure, list) else [figure])]
        self.add_image(tag, np.stack(pictures), global_step, walltime, "NHWC")

    def add_video(
        self,
        tag: str,
        vid_tensor: Any,
        global_step: Step = None,
        fps: float = 4,
        walltime: Time = None,
    ) -> None:
        """(clips, frames, channels, height, width), side by side."""
        self._add(summary.video(tag, vid_tensor, fps), global_step, walltime)

    def add_audio(
        self,
        tag: str,
        snd_tensor: Any,
        global_step: Step = None,
        sample_rate: int = 44100,
        walltime: Time = None,
    ) -> None:
        """One channel of samples from -1 to 1."""
        self._add(summary.audio(tag, snd_tensor, sample_rate), global_step, walltime)

    def add_text(
        self, tag: str, text_string: str, global_step: Step = None, walltime: Time = None
    ) -> None:
        """Markdown."""
        self._add(summary.text(tag, text_string), global_step, walltime)

    def add_graph(
        self,
        model: Any,
        input_to_model: Any = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
    ) -> None:
        """Show the operators that jit.trace() finds in `model`."""
        traced = late.trace(model, input_to_model, strict=use_strict_trace)
        if verbose:
            print(traced.graph)
        self._get_file_writer().add_event(Event(graph_def=graph_def(traced.graph)))

    def add_onnx_graph(self, prototxt: Any) -> NoReturn:
        """Not implemented."""
        raise NotImplementedError("add_onnx_graph() is not implemented; use add_graph()")

    def add_embedding(
        self,
        mat: Any,
        metadata: Any = None,
        label_img: Any = None,
        global_step: Step = None,
        tag: str = "default",
        metadata_header: Any = None,
    ) -> None:
        """Rows as points for the projector, each perhaps with a label and a picture."""
        about = metadata, metadata_header, label_img
        _projector.add_embedding(str(self.log_dir), tag, int(global_step or 0), mat, *about)

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: Step = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: Time = None,
    ) -> None:
        """Precision and recall, from truths of 0 or 1 and their probabilities."""
        curve = summary.pr_curve(tag, labels, predictions, num_thresholds, weights)
        self._add(curve, global_step, walltime)

    def add_pr_curve_raw(
        self,
        tag: str,
        true_positive_counts: Any,
        false_positive_counts: Any,
        true_negative_counts: Any,
        false_negative_counts: Any,
        precision: Any,
        recall: Any,
        global_step: Step = None,
        num_thresholds: int = 127,
        weights: None = None,
        walltime: Time = None,
    ) -> None:
        """Precision and recall that are counted already."""
        positives = true_positive_counts, false_positive_counts
        rows = *positives, true_negative_counts, false_negative_counts, precision, recall
        self._add(summary.pr_curve_raw(tag, *rows, num_thresholds, weights), global_step, walltime)

    def add_custom_scalars(self, layout: dict[str, dict[str, Any]]) -> None:
        """Charts that gather curves: by category and title, ("Multiline" or "Margin", tags)."""
        self._add(summary.custom_scalars(layout))

    def add_custom_scalars_multilinechart(
        self, tags: list[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """One chart of several curves."""
        self.add_custom_scalars({category: {title: ["Multiline", tags]}})

    def add_custom_scalars_marginchart(
        self, tags: list[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """One chart of a curve, its lower bound and its upper one."""
        self.add_custom_scalars({category: {title: ["Margin", tags]}})

    def add_mesh(
        self,
        tag: str,
        vertices: Any,
        colors: Any = None,
        faces: Any = None,
        config_dict: Any = None,
        global_step: Step = None,
        walltime: Time = None,
    ) -> None:
        """Points or triangles in space. Each tensor is (meshes, count, 3)."""
        self._add(summary.mesh(tag, vertices, colors, faces, config_dict), global_step, walltime)

    def flush(self) -> None:
        """Wait until all that was added is on disk."""
        for writer in self.all_writers.values():
            writer.flush()

    def close(self) -> None:
        """Flush, and close the files. Adding more opens new ones."""
        for writer in self.all_writers.values():
            writer.close()
        self.file_writer, self.all_writers = None, {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
