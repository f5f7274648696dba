"""What a project's labelling config decides: which datum is the video, and how frames count."""

from fractions import Fraction
from functools import cached_property
from typing import Any

from clipshard import storage
from clipshard.errors import ManifestError
from clipshard.manifests.finder import VIDEO_SUFFIXES, suffix_of
from clipshard.manifests.tables.table import Origin
from clipshard.manifests.text import parse_json
from clipshard.manifests.tools.common.videos import own_stems
from clipshard.manifests.tools.common.xml_files import parse_xml, root_name
from .boxes import stated_rate
from .tasks import Json, LabelledTask, stored_paths

_DEFAULT_RATE = Fraction(24)


class LabellingConfig:
    """Only a webhook's payload holds the config. Otherwise it may be saved beside the export."""

    def __init__(self, origin: Origin, tasks: list[LabelledTask]) -> None:
        self._origin = origin
        self._rates = {task.place: stated_rate(task.results) for task in tasks}
        rates = set(filter(None, self._rates.values()))
        self._shared_rate = rates.pop() if len(rates) == 1 else None
        self._tags: dict[str, list[dict[str, str]]] = {}

    def address_of(self, task: LabelledTask, shown: str) -> str:
        """The video of the tag named `shown` as stored, and empty if the task names none."""
        data = task.data or self._imported_data
        texts = {key: cell for key, cell in data.items() if isinstance(cell, str) and cell}
        stated = self._video_tag(task, shown).get("value", "").removeprefix("$")
        for key in (stated, shown, "video"):
            if key in texts:
                return texts[key]
        names = {cell: stored_paths(cell)[0].partition("?")[0] for cell in texts.values()}
        videos = [cell for cell, name in names.items() if suffix_of(name) in VIDEO_SUFFIXES]
        if len(videos) > 1:
            raise ManifestError(
                f"{self._origin.name}:{task.place} has several videos; save the project's "
                "labelling config beside the file as config.xml, to say which was labelled"
            )
        return videos[0] if videos else ""

    def rate_of(self, task: LabelledTask, shown: str) -> Fraction:
        """The rate at which Label Studio numbered the frames, which need not be the video's."""
        tag, remarks = self._video_tag(task, shown), self._origin.remarks
        own = self._rates[task.place]
        if rate := self._origin.options.label_fps:
            self._origin.seen.used_options.add("label_fps")
            if own and abs(own / rate - 1) > 1e-4:
                remarks[f"--label-fps overrode the {float(own):g} a second that boxes state"] += 1
            return rate
        if own:
            return own
        stated: Any = tag.get("framerate", "")
        if rate := _as_rate(task.data.get(stated[1:]) if stated.startswith("$") else stated):
            return rate
        if self._shared_rate:
            return self._shared_rate
        cause = "as the labelling config names no rate" if tag else "for want of a labelling config"
        remarks[
            f"Counted Label Studio's frames at its default of 24 a second, {cause}; "
            "if the project's frameRate was another, give --label-fps"
        ] += 1
        return _DEFAULT_RATE

    def _video_tag(self, task: LabelledTask, name: str) -> dict[str, str]:
        """The attributes, in lower case, of the `<Video>` of that name or else of the first."""
        where, text = (self._origin.name, task.config) if task.config else self._beside
        if text and text not in self._tags:
            tags = (tag for tag in parse_xml(where, text).iter() if tag.tag.lower() == "video")
            self._tags[text] = [{k.lower(): v for k, v in tag.items()} for tag in tags]
        return max(self._tags.get(text, ()), key=lambda tag: tag.get("name") == name, default={})

    @cached_property
    def _neighbours(self) -> dict[str, storage.File]:
        found = self._origin.finder.files_in(storage.parent(self._origin.path))
        return {storage.name_of(file.path): file for file in found}

    @cached_property
    def _imported_data(self) -> Json:
        """A file of one task's annotations alone may have that task beside it, as `tasks.json`."""
        if len(self._rates) != 1 or not (file := self._neighbours.get("tasks.json")):
            return {}
        match parse_json("tasks.json", self._origin.texts.read(file.path)):
            case [{"data": dict(data)}] if data:
                self._origin.remarks["Took the name of the video from tasks.json"] += 1
                return data
        return {}

    @cached_property
    def _beside(self) -> tuple[str, str]:
        origin, files = self._origin, self._neighbours
        for name in (f"{own_stems(origin)[0]}.xml", "label_config.xml", "config.xml"):
            if name in files and root_name(text := origin.texts.read(files[name].path)) == "View":
                origin.remarks[f"Took {name} as the labelling config"] += 1
                return name, text
        return "", ""


def _as_rate(stated: Any) -> Fraction | None:
    """A number under 1 is the length of a frame."""
    try:
        rate = Fraction(str(float(stated)))
    except (ValueError, TypeError, OverflowError):
        return None
    return None if rate <= 0 else max(rate, 1 / rate)
