"""What each choice of `--color` stores."""

from typing import NamedTuple


class StoredColor(NamedTuple):
    channels: int
    bits: int

    @property
    def dtype(self) -> str:
        return f"uint{self.bits}"

    @property
    def pixel_bytes(self) -> int:
        return self.channels * self.bits // 8


COLORS = {"rgb": StoredColor(3, 8), "gray": StoredColor(1, 8), "gray16": StoredColor(1, 16)}
