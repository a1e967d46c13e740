"""What every container is reduced to."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

MAX_BLOCK_BYTES = 1 << 30
# Messages that their container does not group are read in blocks of about this size.
LOOSE_BLOCK_BYTES = 1 << 20


class Channel(NamedTuple):
    topic: str
    type: str
    encoding: str  # "ros1" or "cdr"
    definition: str


class Record(NamedTuple):
    time_ns: int
    channel: int
    data: bytes | memoryview


class Block(NamedTuple):
    """Messages that are read from the file together."""

    start_ns: int
    end_ns: int
    channels: Collection[int] | None  # None where the file does not say
    read: Callable[[], list[Record]]


@dataclass(eq=False)
class Container:
    """The table of contents of one file."""

    path: Path
    format: str
    channels: dict[int, Channel] = field(default_factory=dict)
    counts: Counter[int] = field(default_factory=Counter)
    blocks: list[Block] = field(default_factory=list)
    truncated: bool = False
    # Places that could not be read. A set, because a block may be read more than once.
    damage: set[tuple[int, int]] = field(default_factory=set)

    def add_block(self, records: Sequence[Record], read: Callable[[], list[Record]]) -> None:
        """Enter a block that was found by scanning the file."""
        if records:
            times = [record.time_ns for record in records]
            counts = Counter(record.channel for record in records)
            self.counts.update(counts)
            self.blocks.append(Block(min(times), max(times), tuple(counts), read))


def read_bytes(path: Path, position: int, size: int) -> bytes:
    """Up to `size` bytes, without allocating more than the file holds or a block may have."""
    size = min(size, path.stat().st_size - position, MAX_BLOCK_BYTES)
    if size <= 0:
        return b""
    with path.open("rb") as file:
        file.seek(position)
        return file.read(size)


def full_type_name(name: str) -> str:
    """`sensor_msgs/Image` as ROS 2 spells it: `sensor_msgs/msg/Image`."""
    return name.replace("/", "/msg/") if name.count("/") == 1 else name
