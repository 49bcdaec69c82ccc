"""What the command line tells each section."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    workloads: list[str]
    tools: list[str]
    repeats: int
    scale: float
    directory: Path  # for inputs and traces; removed afterwards
