"""Some records of one partition, as Kafka holds them."""

from msgspec import Struct


class Block(Struct):
    """In offset order. Recordings store these, so a change here is a change of their format."""

    topic: str
    partition: int
    offsets: list[int] = []
    timestamps: list[int] = []  # milliseconds; negative for none
    keys: list[bytes | None] = []
    values: list[bytes | None] = []

    def __len__(self) -> int:
        return len(self.offsets)
