"""A source's content, in the forms that its possible formats ask for."""

from functools import cached_property
from posixpath import splitext
from typing import Any

from clipshard.errors import ManifestError
from clipshard.manifests.finder import VIDEO_SUFFIXES, suffix_of
from clipshard.manifests.text import parse_json, read_file, split_lines
from .binary import load_sheets
from .table import Origin
from .zipped import unzip_annotations


class SourceFile:
    """Makes each form once, however many formats look at it. Each may raise `ManifestError`.

    A source that `is_folder` has none of them. `format` names the tool that reads it, once known,
    and `read_with` has those of `Origin.given` that the tool applied to it.
    """

    def __init__(self, origin: Origin, *, is_folder: bool = False) -> None:
        self.origin, self.is_folder, self.format = origin, is_folder, ""
        self.read_with: tuple[str, ...] = ()

    @cached_property
    def data(self) -> bytes:
        if suffix_of(self.origin.path) in VIDEO_SUFFIXES:
            raise ManifestError(
                f"{self.origin.name} is a video; give its folder, or a manifest that lists it"
            )
        return unzip_annotations(self.origin.name, read_file(self.origin.path))

    @cached_property
    def is_parquet(self) -> bool:
        return self.data.startswith(b"PAR1")

    @cached_property
    def is_workbook(self) -> bool:
        return self.data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))

    @cached_property
    def text(self) -> str:
        """Empty for Parquet and Excel."""
        if self.data.startswith(b"\x89HDF"):
            raise ManifestError(
                f"{self.origin.name} is an HDF5 file, which clipshard does not read. If it is "
                f"DeepLabCut's, give {splitext(self.origin.name)[0]}.csv, which "
                "deeplabcut.analyze_videos_converth5_to_csv writes for predictions"
            )
        if self.is_parquet or self.is_workbook:
            return ""
        text = self.origin.texts.decode(self.origin.name, self.data)
        del self.data  # a large file is not held twice while it is parsed
        return text

    @property
    def head(self) -> str:
        """Enough of the text to tell its format."""
        return self.text[:100_000]

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.origin.name, self.text)

    @cached_property
    def document(self) -> Any:
        """The text as JSON."""
        return parse_json(self.origin.name, self.text)

    @cached_property
    def sheets(self) -> dict[str, list[tuple[Any, ...]]]:
        return load_sheets(self.origin, self.data)
