"""Structures as bytes: MessagePack arrays for the parts of a record, JSON for descriptions."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from nechain.archive import container
from nechain.archive.coders.text import pack_bytes, unpack_bytes
from nechain.archive.container import damaged, newer
from nechain.support.errors import TooLargeError

# How msgspec reports a field that a struct lacks, in a map and in an array.
_UNKNOWN_FIELD = re.compile(r"Object contains unknown field (`.*?`)|Expected `array` of at most")


class Named(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Fields that are stored by name, unless they have their default.

    A default is part of the format: it gives the meaning of archives written without the field.
    """


class Part(msgspec.Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """Fields that are stored by position, less trailing defaults.

    A part gains new fields by ending in a `Named` struct, as `Block` does.
    """


def pack_part(part: Part | Sequence[Part]) -> bytes:
    """A record's body."""
    return msgspec.msgpack.encode(_trimmed(part))


def _trimmed(value: object) -> object:
    if isinstance(value, list):
        return [_trimmed(item) for item in value]
    if not isinstance(value, Part):
        return value
    values, defaults = list(msgspec.structs.astuple(value)), list(value.__struct_defaults__)
    while defaults and values[-1] == defaults.pop():
        values.pop()
    return _trimmed(values)


def unpack_part[Struct](body: bytes, struct_type: type[Struct]) -> Struct:
    """The part again, with every field held to its type and its limits."""
    with decoding("a record"):
        return msgspec.msgpack.decode(body, type=struct_type)


def pack_description(description: object) -> bytes:
    """Compressed JSON, whose fields have names."""
    text = msgspec.json.encode(description)
    if len(text) > container.DESCRIPTION_BYTES:
        raise TooLargeError("the model or the header takes over 256 MiB, the format's limit")
    return pack_bytes(text)


def unpack_description[Struct](packed: bytes, struct_type: type[Struct]) -> Struct:
    """The description again, validated."""
    text = unpack_bytes(packed, container.DESCRIPTION_BYTES)
    with decoding("its header or a model"):
        return msgspec.json.decode(text, type=struct_type)


@contextmanager
def decoding(subject: str) -> Iterator[None]:
    """Turn msgspec's errors into ours. Checksums have passed, so an unknown field is no damage."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        if unknown := _UNKNOWN_FIELD.match(str(error)):
            raise newer(f"the field {unknown[1]}" if unknown[1] else "a further field") from None
        raise damaged(f"{subject} is malformed, or past a limit ({error})") from None
