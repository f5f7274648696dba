"""The values of a JSON document with their lines, which `json` does not keep."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

_GAP = re.compile(r"[\s,:]*")
_read_value = json.JSONDecoder().raw_decode


class Node(NamedTuple):
    """A `value` that starts at `offset` of the valid JSON `text`.

    `name` is the way to it, such as `data item 3`. It `is_first` if nothing around it or before it
    in its list or object starts on its `line`.
    """

    value: Any
    text: str
    offset: int
    line: int
    name: str = ""
    is_first: bool = True

    @classmethod
    def root(cls, document: Any, text: str) -> Self:
        offset = _skip_gap(text, 0)
        return cls(document, text, offset, 1 + text.count("\n", 0, offset))

    @property
    def place(self) -> int | str:
        """The value's line number, plus its name if other values may share the line."""
        return self.line if self.is_first else f"{self.line} ({self.name})"

    def children(self) -> Iterator[tuple[Any, "Node"]]:
        """A list's items by index, or an object's by key, found in one pass over the text."""
        line, counted = self.line, self.offset
        is_list = isinstance(self.value, list)
        for key, offset in self._items() if is_list else self._members():
            breaks = self.text.count("\n", counted, offset)
            line, counted = line + breaks, offset
            name = f"{self.name} item {key + 1}" if is_list else f"{self.name} {key}"
            yield key, Node(self.value[key], self.text, offset, line, name.lstrip(), breaks > 0)

    def _items(self) -> Iterator[tuple[Any, int]]:
        end = self.offset + 1
        for index in range(len(self.value)):
            offset = _skip_gap(self.text, end)
            yield index, offset
            end = _read_value(self.text, offset)[1]

    def _members(self) -> Iterator[tuple[Any, int]]:
        end, unseen = self.offset + 1, set(self.value)
        while unseen:
            key, end = _read_value(self.text, _skip_gap(self.text, end))
            offset = _skip_gap(self.text, end)
            if key in unseen:  # else it repeats a member
                unseen.remove(key)
                yield key, offset
            end = _read_value(self.text, offset)[1] if unseen else end


def _skip_gap(text: str, offset: int) -> int:
    gap = _GAP.match(text, offset)
    assert gap is not None
    return gap.end()
