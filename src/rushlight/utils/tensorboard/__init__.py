"""Logging for TensorBoard, which must be installed: pip install tensorboard"""

from tensorboard.summary.writer.record_writer import RecordWriter

from .writer import FileWriter, SummaryWriter
