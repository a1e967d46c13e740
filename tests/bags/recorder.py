"""Messages saved in every kind of container, by the usual libraries."""

from dataclasses import dataclass
from pathlib import Path

import mcap.writer
from rosbags import rosbag1, rosbag2

from tests.bags.messages import MessageMaker, nanoseconds


@dataclass
class Entry:
    topic: str
    time: float  # of recording, after EPOCH
    message: object
    raw: bytes | None = None  # stored in place of the message


class Recorder(MessageMaker):
    def serialize(self, entry):
        serialize = self.store.serialize_ros1 if self.version == 1 else self.store.serialize_cdr
        return bytes(serialize(entry.message, entry.message.__msgtype__)) if entry.raw is None else entry.raw

    def save(self, path, entries, **options):
        """A .bag for ROS 1, and an .mcap for ROS 2."""
        return (self.save_bag if self.version == 1 else self.save_mcap)(path, entries, **options)

    def save_bag(self, path, entries, compression=None, chunk=30_000, in_order=True):
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = chunk
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
        return self._write(path, writer, entries, in_order)

    def save_folder(self, path, entries, storage="SQLITE3", compression=None):
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
        return self._write(path, writer, entries, True)

    def save_mcap(self, path, entries, compression="NONE", chunk=30_000, **options):
        with Path(path).open("wb") as file:
            writer = mcap.writer.Writer(file, chunk, mcap.writer.CompressionType[compression], **options)
            writer.start(f"ros{self.version}")
            channels = {}
            for entry in sorted(entries, key=lambda entry: entry.time):
                if entry.topic not in channels:
                    name = entry.message.__msgtype__
                    text = self.store.generate_msgdef(name, ros_version=self.version)[0].encode()
                    schema = writer.register_schema(
                        name.replace("/msg/", "/") if self.version == 1 else name,
                        f"ros{self.version}msg",
                        text,
                    )
                    channels[entry.topic] = writer.register_channel(
                        entry.topic, "ros1" if self.version == 1 else "cdr", schema
                    )
                writer.add_message(channels[entry.topic], nanoseconds(entry.time), self.serialize(entry), 0)
            writer.finish()
        return path

    def _write(self, path, writer, entries, in_order):
        connections = {}
        with writer:
            for entry in sorted(entries, key=lambda entry: entry.time) if in_order else entries:
                if entry.topic not in connections:
                    connections[entry.topic] = writer.add_connection(
                        entry.topic, entry.message.__msgtype__, typestore=self.store
                    )
                writer.write(connections[entry.topic], nanoseconds(entry.time), self.serialize(entry))
        return path
