"""The coder of the elements that hold frames."""

import sys
from typing import Any

from apache_beam.coders.coders import Coder

from .bypass import pack, unpack


class BulkyCoder(Coder):
    """Pickles, but asks an element for its size. Beam would pickle it just to find that out."""

    def encode(self, value: Any) -> bytes:
        return pack(value)

    def decode(self, encoded: bytes) -> Any:
        return unpack(encoded)

    def estimate_size(self, value: Any) -> int:
        return sys.getsizeof(value)
