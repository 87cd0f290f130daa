"""The writers of event files."""

from . import FileWriter, SummaryWriter

__all__ = ["FileWriter", "SummaryWriter"]
