"""Structures as bytes: MessagePack arrays for the parts of a record, JSON for descriptions."""

from collections.abc import Sequence

import msgspec

from nechain.archive import container
from nechain.archive.coders.text import pack_bytes, unpack_bytes
from nechain.archive.container import damaged
from nechain.support.errors import TooLargeError


class Part(msgspec.Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """A piece of a record. Its fields are stored by position, less trailing defaults."""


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


def unpack_part[Struct](body: bytes, shape: type[Struct]) -> Struct:
    """The part again, with every field held to its type and its limits."""
    try:
        return msgspec.msgpack.decode(body, type=shape)
    except (ValueError, RecursionError) as error:
        raise damaged(f"a record is malformed, or past a limit ({error})") from None


def pack_description(description: object) -> bytes:
    """Compressed JSON, whose fields have names."""
    text = msgspec.json.encode(description)
    if len(text) > container.DESCRIPTION_BYTES:
        raise TooLargeError("the model or the header takes over 256 MiB, the format's limit")
    return pack_bytes(text)


def unpack_description[Struct](packed: bytes, shape: type[Struct]) -> Struct:
    """The description again, validated."""
    text = unpack_bytes(packed, container.DESCRIPTION_BYTES)
    try:
        return msgspec.json.decode(text, type=shape)
    except (ValueError, RecursionError) as error:
        raise damaged(f"its header or its model is malformed ({error})") from None
