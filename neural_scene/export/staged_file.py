"""A file that HDF5 cannot leave half written."""

import io
import os
from pathlib import Path
from typing import Any


class StagedFile(io.RawIOBase):
    """A new file whose writes stay in memory until `commit`.

    HDF5 grows a file and patches its index in any order, so a full disk or a kill damages all of it.
    A commit first adds the new bytes at the end, which is the step that is slow and can fail, and only
    then patches the old bytes to point at them.
    """

    def __init__(self, path: Path) -> None:
        self._disk = path.open("xb+", buffering=0)
        self._committed = 0
        self._position = 0
        self._tail = bytearray()
        self._patches: list[tuple[int, bytes]] = []

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        end = self._committed + len(self._tail)
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: end}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        start = self._position
        self._disk.seek(start)
        data = bytearray(self._disk.read(max(0, min(len(target), self._committed - start))))
        data += bytes(len(target) - len(data))
        for offset, newer in [*self._patches, (self._committed, self._tail)]:
            low, high = max(start, offset), min(start + len(data), offset + len(newer))
            if low < high:
                data[low - start : high - start] = newer[low - offset : high - offset]
        target[:] = data
        self._position += len(data)
        return len(data)

    def write(self, buffer: Any) -> int:
        data = bytes(buffer)
        old = max(0, min(len(data), self._committed - self._position))
        if old:
            self._patches.append((self._position, data[:old]))
        if old < len(data):
            self.truncate(self._position + len(data))
            start = self._position + old - self._committed
            self._tail[start : start + len(data) - old] = data[old:]
        self._position += len(data)
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        """Grow to `size`. The file never shrinks: HDF5 ignores spare bytes at the end."""
        size = self._position if size is None else size
        self._tail += bytes(max(0, size - self._committed - len(self._tail)))
        return size

    def commit(self) -> None:
        """Put the writes on disk. If there is no room, the file stays as the last commit left it."""
        if self._tail:
            try:
                self._store(self._committed, self._tail)
                os.fsync(self._disk.fileno())
            except OSError:
                self._disk.truncate(self._committed)
                raise
        # The superblock, at 0, says where the file ends; nothing may point past that.
        for offset, data in sorted(self._patches, key=lambda patch: patch[0] != 0):
            self._store(offset, data)
        self._committed += len(self._tail)
        self._tail, self._patches = bytearray(), []

    def close(self) -> None:
        """Close, and forget what was not committed."""
        if hasattr(self, "_disk"):
            self._disk.close()
        super().close()

    def _store(self, offset: int, data: bytes | bytearray) -> None:
        self._disk.seek(offset)
        written = 0
        while written < len(data):
            written += self._disk.write(data[written:])
