"""The keys that tell how much of a padded value is real. Both readers give the same ones."""

from clipshard.records import fields
from clipshard.records.schema import Schema


def length_key(field: fields.Field, schema: Schema) -> str | None:
    """A tensor has `NAME_length` if its first dimension varies, unless that name is taken."""
    match field:
        case fields.Tokens():
            return "token_length"
        case fields.Audio():
            return "audio_length"
        case fields.Tensor() if None in field.shape:
            key = f"{field.name}_length"
            return None if key in fields.READER_KEYS or schema.field(key) else key
    return None
