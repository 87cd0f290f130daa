"""Logs for TensorBoard, written by the tensorboardX package."""

try:
    from tensorboardX import FileWriter, RecordWriter, SummaryWriter
except ImportError as error:
    raise ImportError(
        "torch.utils.tensorboard needs tensorboardX: pip install tensorboardX"
    ) from error

__all__ = ["FileWriter", "RecordWriter", "SummaryWriter"]
