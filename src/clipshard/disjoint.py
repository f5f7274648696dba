"""Disjoint sets, which tie clips together through the videos and groups that they share."""


class DisjointSets:
    """Each key is in a set of its own until it is joined to another."""

    def __init__(self) -> None:
        self._above: dict[str, str] = {}

    def join(self, key: str, other: str) -> None:
        """The joined set's leader is the lesser of the two, whatever the order of the joins."""
        first, second = sorted((self.leader(key), self.leader(other)))
        self._above[second] = first

    def leader(self, key: str) -> str:
        """The least key of `key`'s set."""
        above = self._above
        while (parent := above.get(key, key)) != key:
            above[key] = above.get(parent, parent)
            key = above[key]
        return key
