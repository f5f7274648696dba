"""Text to token ids."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from clipshard.manifests.class_files import read_tokens
from clipshard.manifests.columns import list_names
from clipshard.manifests.text import TextReader
from clipshard.options import Options
from clipshard.text import plural
from .like import BaseDataset

_RESERVED = ("<pad>", "<unk>")
_UNKNOWN = 1
_PADDING_NAME = re.compile(r"[<\[](pad|blank|blk|eps)[>\]]|", re.IGNORECASE)
_UNKNOWN_NAME = re.compile(r"[<\[](unk|unknown|oov)[>\]]", re.IGNORECASE)


class Tokenizer:
    """Its vocabulary is the earlier dataset's, and then the file's or else the texts' own."""

    def __init__(
        self, texts: Iterable[str], options: Options, base: BaseDataset, reader: TextReader
    ) -> None:
        self._by_words = options.tokenizer == "words"
        reserved = _RESERVED
        tokens: tuple[str, ...] = ()
        if options.vocabulary:
            reserved, tokens = _without_reserved(read_tokens(options.vocabulary, reader))
        elif not base.has_fixed_vocabulary:
            tokens = tuple(sorted({token for text in texts for token in self._cut(text)}))
        self.vocabulary = tuple(dict.fromkeys([*(base.names.vocabulary or reserved), *tokens]))
        self._unknown: Counter[str] = Counter()
        self._clips_with_unknown = 0

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.vocabulary) if index}

    def encode(self, text: str) -> tuple[int, ...]:
        tokens = self._cut(text)
        if unknown := [token for token in tokens if token not in self._ids]:
            self._unknown.update(unknown)
            self._clips_with_unknown += 1
        return tuple(self._ids.get(token, _UNKNOWN) for token in tokens)

    def notes(self) -> list[str]:
        """On the texts encoded so far."""
        if not self._unknown:
            return []
        commonest = list_names([repr(token) for token, _ in self._unknown.most_common()], 8)
        return [
            f"Text outside the vocabulary became the unknown token in "
            f"{plural(self._clips_with_unknown, 'clip')}: {commonest}"
        ]

    def _cut(self, text: str) -> list[str]:
        return text.split() if self._by_words else list(text)


def _without_reserved(tokens: tuple[str, ...]) -> tuple[tuple[str, str], tuple[str, ...]]:
    """A file may start with its own names for ids 0 and 1."""
    padding, unknown = _RESERVED
    if tokens and _PADDING_NAME.fullmatch(tokens[0]):
        padding, tokens = tokens[0], tokens[1:]
    if tokens and _UNKNOWN_NAME.fullmatch(tokens[0]):
        unknown, tokens = tokens[0], tokens[1:]
    return (padding, unknown), tokens
