"""TensorBoard's Summary message for each kind of data."""

from __future__ import annotations

import io
import json
import math
import wave
from typing import Any

import numpy as np
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary, SummaryMetadata
from tensorboard.plugins.custom_scalar import layout_pb2
from tensorboard.plugins.hparams import api_pb2, plugin_data_pb2
from tensorboard.plugins.hparams import metadata as hparams_metadata
from tensorboard.plugins.mesh import metadata as mesh_metadata
from tensorboard.plugins.mesh.plugin_data_pb2 import MeshPluginData
from tensorboard.plugins.pr_curve.plugin_data_pb2 import PrCurvePluginData
from tensorboard.util.tensor_util import make_tensor_proto

from ..._base.checks import warn
from ..._core import Tensor
from ._pictures import as_array, as_bytes, as_gif, as_picture, as_png, tiled

_MOST_THRESHOLDS = 127  # that TensorBoard's plugin takes


def _summary(tag: str, **contents: Any) -> Any:
    return Summary(value=[Summary.Value(tag=tag, **contents)])


def _for_plugin(plugin: str, tag: str, array: Any, content: bytes = b"") -> Any:
    about = SummaryMetadata.PluginData(plugin_name=plugin, content=content)
    tensor = None if array is None else make_tensor_proto(array)
    return _summary(tag, tensor=tensor, metadata=SummaryMetadata(plugin_data=about))


def scalar(
    name: str,
    tensor: Any,
    collections: None = None,
    new_style: bool = False,
    double_precision: bool = False,
) -> Any:
    """One number. The new style holds it as a tensor, which may be of double precision."""
    if collections is not None:
        raise NotImplementedError("scalar(): 'collections' is not implemented")
    if (array := as_array(tensor)).size != 1:
        raise AssertionError(f"{name!r} must be one number, but has the shape {list(array.shape)}")
    if not new_style:
        return _summary(name, simple_value=float(array.item()))
    return _for_plugin("scalars", name, np.array(array.item(), "f8" if double_precision else "f4"))


def tensor_proto(tag: str, tensor: Tensor) -> Any:
    """A whole tensor."""
    return _for_plugin("tensor", tag, as_array(tensor))


def histogram_raw(
    name: str,
    min: float,
    max: float,
    num: float,
    sum: float,
    sum_squares: float,
    bucket_limits: Any,
    bucket_counts: Any,
) -> Any:
    """Counts that are made already. Each limit is the right edge of a bucket."""
    if len(bucket_limits) != len(bucket_counts):
        raise ValueError(f"there are {len(bucket_limits)} limits for {len(bucket_counts)} counts")
    totals = {"min": min, "max": max, "num": num, "sum": sum, "sum_squares": sum_squares}
    buckets = {"bucket_limit": map(float, bucket_limits), "bucket": map(float, bucket_counts)}
    return _summary(
        name, histo=HistogramProto(**{k: float(x) for k, x in totals.items()}, **buckets)
    )


def histogram(name: str, values: Any, bins: Any, max_bins: int | None = None) -> Any:
    """`bins` is as for NumPy. Neighbouring bins are joined to keep near `max_bins`."""
    values = as_array(values).astype(float).ravel()
    counts, edges = np.histogram(values, bins)
    if not counts.any():
        raise ValueError(f"the histogram {name!r} is empty: no value of {len(values)} is in a bin")
    if max_bins is not None and len(counts) > max_bins:
        starts = np.arange(0, len(counts), len(counts) // max_bins)
        counts, edges = np.add.reduceat(counts, starts), edges[[*starts, -1]]
    first, last = np.flatnonzero(counts)[[0, -1]]
    # An empty bucket in front gives the first one its left edge.
    buckets = edges[first : last + 2], [0, *counts[first : last + 1]]
    totals = values.min(), values.max(), len(values), values.sum(), values @ values
    return histogram_raw(name, *totals, *buckets)


def _picture(tag: str, shape: tuple[int, ...], encoded: bytes) -> Any:
    sizes = dict(zip(("height", "width", "colorspace"), shape))
    return _summary(tag, image=Summary.Image(**sizes, encoded_image_string=encoded))


def image(tag: str, tensor: Any, rescale: float = 1, dataformats: str = "NCHW") -> Any:
    """A picture, or a batch in rows of eight."""
    return image_boxes(tag, tensor, None, rescale, dataformats)


def image_boxes(
    tag: str,
    tensor_image: Any,
    tensor_boxes: Any,
    rescale: float = 1,
    dataformats: str = "CHW",
    labels: Any = None,
) -> Any:
    """A picture with boxes drawn on it."""
    picture = as_picture(tensor_image, dataformats)
    boxes = None if tensor_boxes is None else as_array(tensor_boxes)
    return _picture(tag, picture.shape, as_png(picture, rescale, boxes, labels))


def video(tag: str, tensor: Any, fps: float = 4) -> Any:
    """(clips, frames, channels, height, width) as one animation."""
    clips = as_bytes(as_array(tensor)).transpose(1, 0, 3, 4, 2)
    columns = math.ceil(math.sqrt(clips.shape[1]))
    frames = [as_picture(tiled(pictures, columns), "HWC") for pictures in clips]
    return _picture(tag, frames[0].shape, as_gif(frames, fps))


def audio(tag: str, tensor: Any, sample_rate: int = 44100) -> Any:
    """One channel of samples from -1 to 1."""
    if (samples := as_array(tensor).squeeze()).ndim != 1:
        raise AssertionError(
            f"{tag!r} must be one channel, but has the shape {list(samples.shape)}"
        )
    if abs(samples).max() > 1:
        warn(f"the samples of {tag!r} go beyond 1, and are clipped")
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, sample_rate, 0, "NONE", ""))
        sound.writeframes((samples.clip(-1, 1) * 32767).astype(np.int16).tobytes())
    form = {"sample_rate": sample_rate, "num_channels": 1, "length_frames": len(samples)}
    encoded = {"encoded_audio_string": file.getvalue(), "content_type": "audio/wav"}
    return _summary(tag, audio=Summary.Audio(**form, **encoded))


def text(tag: str, text: str) -> Any:
    """Markdown."""
    return _for_plugin("text", f"{tag}/text_summary", [text.encode()])


def pr_curve_raw(
    tag: str,
    tp: Any,
    fp: Any,
    tn: Any,
    fn: Any,
    precision: Any,
    recall: Any,
    num_thresholds: int = _MOST_THRESHOLDS,
    weights: None = None,
) -> Any:
    """A curve of precision and recall, from its counts at each threshold."""
    if weights is not None:
        raise NotImplementedError("pr_curve_raw(): 'weights' is not implemented; weigh the counts")
    about = PrCurvePluginData(num_thresholds=min(num_thresholds, _MOST_THRESHOLDS))
    rows = [
        as_array(x) if isinstance(x, Tensor) else x for x in (tp, fp, tn, fn, precision, recall)
    ]
    return _for_plugin("pr_curves", tag, np.array(rows, np.float32), about.SerializeToString())


def pr_curve(
    tag: str,
    labels: Any,
    predictions: Any,
    num_thresholds: int = _MOST_THRESHOLDS,
    weights: Any = None,
) -> Any:
    """A curve of precision and recall, from truths of 0 or 1 and their probabilities."""
    count, truths = min(num_thresholds, _MOST_THRESHOLDS), as_array(labels).astype(float)
    levels = np.floor(as_array(predictions) * (count - 1))
    weights = (
        1 if weights is None else as_array(weights) if isinstance(weights, Tensor) else weights
    )
    tp, fp = (
        np.histogram(levels, count, (0, count - 1), weights=shares * weights)[0][::-1].cumsum()[
            ::-1
        ]
        for shares in (truths, 1 - truths)
    )
    precision, recall = tp / np.maximum(tp + fp, 1e-7), tp / max(tp[0], 1e-7)
    return pr_curve_raw(tag, tp, fp, fp[0] - fp, tp[0] - tp, precision, recall, count)


def _chart(title: str, kind: str, tags: list[str]) -> Any:
    if kind != "Margin":
        return layout_pb2.Chart(title=title, multiline={"tag": tags})
    if len(tags) != 3:
        raise AssertionError(f"the chart {title!r} needs a value and two bounds, not {tags}")
    series = dict(zip(("value", "lower", "upper"), tags))
    return layout_pb2.Chart(title=title, margin={"series": [series]})


def custom_scalars(layout: dict[str, dict[str, Any]]) -> Any:
    """By category and title, each chart as ("Multiline" or "Margin", tags)."""
    categories = [
        layout_pb2.Category(title=name, chart=[_chart(title, *x) for title, x in charts.items()])
        for name, charts in layout.items()
    ]
    encoded = layout_pb2.Layout(category=categories).SerializeToString()
    return _for_plugin("custom_scalars", "custom_scalars__config__", encoded)


def mesh(
    tag: str,
    vertices: Any,
    colors: Any,
    faces: Any,
    config_dict: Any,
    display_name: str | None = None,
    description: str | None = None,
) -> Any:
    """Points or triangles in space. Each tensor is (meshes, count, 3)."""
    kinds = {
        MeshPluginData.VERTEX: vertices,
        MeshPluginData.FACE: faces,
        MeshPluginData.COLOR: colors,
    }
    arrays = {kind: as_array(x).astype(np.float32) for kind, x in kinds.items() if x is not None}
    parts, values = mesh_metadata.get_components_bitmask(list(arrays)), []
    settings = json.dumps(config_dict or {}, sort_keys=True)
    for kind, array in arrays.items():
        about = mesh_metadata.create_summary_metadata(
            tag, display_name, kind, parts, array.shape, description, json_config=settings
        )
        name = mesh_metadata.get_instance_name(tag, kind)
        values.append(Summary.Value(tag=name, tensor=make_tensor_proto(array), metadata=about))
    return Summary(value=values)


def _setting(name: str, value: Any) -> tuple[int, dict[str, Any]]:
    """A hyperparameter's type, and the fields of its Value."""
    if isinstance(value, str):
        return api_pb2.DATA_TYPE_STRING, {"string_value": value}
    if isinstance(value, (int, float, Tensor)):
        return api_pb2.DATA_TYPE_FLOAT64, {"number_value": float(as_array(value).flat[0])}
    raise ValueError(f"{name!r} must be an int, float, str, bool or Tensor, not {value!r:.60}")


def hparams(
    hparam_dict: Any = None, metric_dict: Any = None, hparam_domain_discrete: Any = None
) -> tuple[Any, ...]:
    """The experiment, the start of its session and its end. A domain lists a setting's choices."""
    domains = hparam_domain_discrete or {}
    if not all(isinstance(each, dict) for each in (hparam_dict, metric_dict, domains)):
        raise TypeError("hparams(): the settings, the metrics and the domains must be dicts")
    for name, choices in domains.items():
        own = type(hparam_dict.get(name))
        if not isinstance(choices, list) or not all(isinstance(x, own) for x in choices):
            raise TypeError(f"hparams(): the domain of {name!r} must list values of its type")
    settings = {name: _setting(name, x) for name, x in hparam_dict.items() if x is not None}
    experiment = api_pb2.Experiment(metric_infos=[{"name": {"tag": tag}} for tag in metric_dict])
    start = plugin_data_pb2.SessionStartInfo()
    for name, (kind, fields) in settings.items():
        about = experiment.hparam_infos.add(name=name, type=kind)
        if name in domains:
            for choice in domains[name]:
                about.domain_discrete.values.add(**_setting(name, choice)[1])
        setattr(start.hparams[name], *fields.popitem())
    contents = {
        hparams_metadata.EXPERIMENT_TAG: {"experiment": experiment},
        hparams_metadata.SESSION_START_INFO_TAG: {"session_start_info": start},
        hparams_metadata.SESSION_END_INFO_TAG: {"session_end_info": {"status": "STATUS_SUCCESS"}},
    }
    return tuple(
        _for_plugin(
            "hparams", tag, None, plugin_data_pb2.HParamsPluginData(**x).SerializeToString()
        )
        for tag, x in contents.items()
    )
