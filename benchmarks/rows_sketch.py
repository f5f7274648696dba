"""A dataset with indexes and provenance but no records, which is all that planning reads of one."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from clipshard import storage
from clipshard.options import Options
from clipshard.planning.catalog import Catalog
from clipshard.planning.clips import PlannedClip
from clipshard.planning.shards import plan_shards
from clipshard.planning.sizes import guess_sizes
from clipshard.records import layout
from clipshard.records.dataset import DatasetInfo, ShardInfo, SplitInfo
from clipshard.records.framing import Checksum
from clipshard.records.index import IndexEntry, PartSize, encode_index
from clipshard.records.parts import DecodedPart
from clipshard.records.provenance import Provenance, SourceFacts, encode_provenance

_RECORD = PartSize(bytes=1000, frames=1)


def sketch_dataset(catalog: Catalog, options: Options, folder: str) -> None:
    """It has no fields, since their values would be looked for in the records."""
    facts = SourceFacts.of(DecodedPart(timestamps_us=[0], source_frames=np.arange(1)))
    shards, checksums = defaultdict(list), {}
    for plan in plan_shards(catalog, guess_sizes(catalog, {}, options), options):
        index = encode_index(map(_entry, plan.clips, range(count := len(plan.clips))))
        sources = encode_provenance((c.id, Provenance(c.span, c.file, facts)) for c in plan.clips)
        storage.write_bytes(layout.index_path(folder, plan.name), [index])
        storage.write_bytes(layout.sources_path(folder, plan.name), [sources])
        checksums[plan.name], checksum = str(Checksum(sources)), str(Checksum(index))
        sizes = {"clips": count, "records": count, "frames": count, "bytes": count * _RECORD.bytes}
        shard = ShardInfo(name=plan.name, checksum=checksum, index_checksum=checksum, **sizes)
        shards[plan.split].append(shard)
    DatasetInfo(
        schema=replace(catalog.schema, fields=()),
        names=catalog.names,
        splits={name: SplitInfo(shards=tuple(each)) for name, each in shards.items()},
        options=options.stored(),
        history=replace(catalog.history, source_checksums=checksums),
    ).save(folder)


def _entry(clip: PlannedClip, number: int) -> IndexEntry:
    return IndexEntry(
        id=clip.id,
        offset=number * _RECORD.bytes,
        parts=(_RECORD,),
        labels=clip.labels,
        video=clip.video,
        group=clip.group,
        other_groups=clip.groups[1:],
    )
