"""MCAP files with ROS 1 or ROS 2 messages: by their summary where they have one, and else by a scan."""

import re
import struct
import zlib
from functools import partial
from pathlib import Path

from neural_scene.bags.containers.blocks import (
    LOOSE_BLOCK_BYTES,
    MAX_BLOCK_BYTES,
    Block,
    Channel,
    Container,
    Record,
    full_type_name,
    read_bytes,
)
from neural_scene.bags.containers.compression import decompress

MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _CHUNK_INDEX, _STATISTICS, _DATA_END = 2, 3, 4, 5, 6, 8, 11, 15
_HEAD = struct.Struct("<BQ")  # opcode, length
_MESSAGE_HEAD = struct.Struct("<HIQQ")  # channel, sequence, log time, publish time
_CHUNK_HEAD = struct.Struct("<QQQI")  # first time, last time, unpacked size, checksum
_FOOTER_BYTES = _HEAD.size + 20 + len(MAGIC)
_MALFORMED = (struct.error, KeyError, ValueError)
_NEXT_MESSAGE = re.compile(rb"(?=\x05.{4}\0\0\0\0)", re.DOTALL)


def open_mcap(path: Path) -> Container:
    reader = _Reader(path)
    try:
        reader.read_summary()
    except _MALFORMED:
        reader = _Reader(path)
        reader.scan()
    return reader.container


class _Reader:
    def __init__(self, path: Path) -> None:
        self.container = Container(path, "MCAP")
        self._path = path
        self._size = path.stat().st_size
        self._schemas: dict[int, tuple[str, str]] = {0: ("", "")}

    def read_summary(self) -> None:
        footer = read_bytes(self._path, max(self._size - _FOOTER_BYTES, 0), _FOOTER_BYTES)
        opcode, _, start, _, checksum = struct.unpack_from("<BQQQI", footer)
        if opcode != _FOOTER or not footer.endswith(MAGIC) or not start:
            raise ValueError("no summary")
        summary = read_bytes(self._path, start, self._size - _FOOTER_BYTES - start)
        if checksum not in (0, zlib.crc32(summary + footer[: -len(MAGIC) - 4])):
            raise ValueError("the summary is damaged")
        position = 0
        while position < len(summary):
            opcode, body, position = _record(summary, position)
            if opcode == _CHUNK_INDEX:
                first, last, offset = struct.unpack_from("<QQQ", body)
                channels = tuple(_map(body, 32)) or None
                self.container.blocks.append(Block(first, last, channels, partial(self._chunk, offset)))
            elif opcode == _STATISTICS:
                self.container.counts.update(_map(body, 42))
            else:
                self._note_definition(opcode, body)
        counted = self.container.counts.keys()
        if not (self.container.blocks and counted and counted <= self.container.channels.keys()):
            raise ValueError("the summary leaves something out")

    def scan(self) -> None:
        position = loose_start = len(MAGIC)
        opcode = 0
        while opcode not in (_DATA_END, _FOOTER):
            head = read_bytes(self._path, position, _HEAD.size)
            opcode, length = _HEAD.unpack(head) if len(head) == _HEAD.size else (0, 0)
            end = position + _HEAD.size + length
            if opcode == _CHUNK or position - loose_start > LOOSE_BLOCK_BYTES:
                self._add(partial(self._loose, loose_start, position))
                loose_start = end if opcode == _CHUNK else position
            if opcode == _CHUNK:
                self._add(partial(self._chunk, position))
            if opcode == 0 or end > self._size:
                break
            position = end
        self._add(partial(self._loose, loose_start, position))
        self.container.truncated = opcode not in (_DATA_END, _FOOTER) or not self._ends_with_magic()

    def _ends_with_magic(self) -> bool:
        return read_bytes(self._path, self._size - len(MAGIC), len(MAGIC)) == MAGIC

    def _add(self, read: partial[list[Record]]) -> None:
        self.container.add_block(read(), read)

    def _loose(self, start: int, end: int) -> list[Record]:
        records, faults = self._parse(read_bytes(self._path, start, end - start), range(1 << 63))
        self.container.damage.update((start, fault) for fault in faults)
        return records

    def _chunk(self, position: int) -> list[Record]:
        length = int.from_bytes(read_bytes(self._path, position + 1, 8), "little")
        unfinished = position + _HEAD.size + length > self._size and not self._ends_with_magic()
        try:
            if length > MAX_BLOCK_BYTES and not unfinished:
                raise ValueError("absurd size")
            body = memoryview(read_bytes(self._path, position + _HEAD.size, length))
            first, last, size, checksum = _CHUNK_HEAD.unpack_from(body)
            method, start = _text(body, _CHUNK_HEAD.size)
            packed_size = struct.unpack_from("<Q", body, start)[0]
            data, whole = decompress(body[start + 8 : start + 8 + packed_size], method, size)
            records, faults = self._parse(data, range(first, last + 1))
        except _MALFORMED:
            records, faults = [], [0]
        if unfinished:
            faults = faults[:-1]
        elif not faults and (not whole or checksum not in (0, zlib.crc32(data))):
            faults = [0]
        self.container.damage.update((position, fault) for fault in faults)
        return records

    def _parse(self, data: bytes, times_ns: range) -> tuple[list[Record], list[int]]:
        """The messages in a series of records, and the offsets of the records that made no sense."""
        records, faults, position = [], [], 0
        while position < len(data):
            try:
                opcode, body, end = _record(data, position)
                if opcode == _MESSAGE:
                    channel, _, time_ns, _ = _MESSAGE_HEAD.unpack_from(body)
                    records.append(Record(time_ns, channel, body[_MESSAGE_HEAD.size :]))
                else:
                    self._note_definition(opcode, body)
                position = end
            except _MALFORMED:
                faults.append(position)
                position = self._next_message(data, position + 1, times_ns)
        return records, faults

    def _next_message(self, data: bytes, position: int, times_ns: range) -> int:
        for found in _NEXT_MESSAGE.finditer(data, position):
            try:
                channel, _, time_ns, _ = _MESSAGE_HEAD.unpack_from(_record(data, found.start())[1])
            except _MALFORMED:
                continue
            if channel in self.container.channels and time_ns in times_ns:
                return found.start()
        return len(data)

    def _note_definition(self, opcode: int, body: memoryview) -> None:
        if opcode == _SCHEMA:
            name, position = _text(body, 2)
            _, position = _text(body, position)
            schema = full_type_name(name), _text(body, position)[0]
            self._schemas.setdefault(struct.unpack_from("<H", body)[0], schema)
        elif opcode == _CHANNEL:
            channel, schema_id = struct.unpack_from("<HH", body)
            topic, position = _text(body, 4)
            name, definition = self._schemas[schema_id]
            self.container.channels.setdefault(
                channel, Channel(topic, name, _text(body, position)[0], definition)
            )


def _record(data: bytes, position: int) -> tuple[int, memoryview, int]:
    opcode, length = _HEAD.unpack_from(data, position)
    end = position + _HEAD.size + length
    if opcode == 0 or end > len(data):
        raise ValueError("not a whole record")
    return opcode, memoryview(data)[position + _HEAD.size : end], end


def _text(body: memoryview, position: int) -> tuple[str, int]:
    end = position + 4 + struct.unpack_from("<I", body, position)[0]
    return bytes(body[position + 4 : end]).decode(errors="replace"), end


def _map(body: memoryview, position: int) -> dict[int, int]:
    """A map from channels to 64-bit numbers."""
    end = position + 4 + struct.unpack_from("<I", body, position)[0]
    return dict(struct.iter_unpack("<HQ", body[position + 4 : end]))
