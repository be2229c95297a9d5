"""The digests that are stored with a reply, by which a later run knows whether its item has changed."""

from collections.abc import Mapping
from contextlib import suppress

import xxhash

from embench.errors import ItemError
from embench.media.masks import load_foreground
from embench.types import Item, Media, Request, describe_part, digest_of, listed_pictures


def item_digest(item: Item) -> str:
    """A digest of an item's question and labels. It reads no file, and does not depend on the task's name."""
    described = {
        "id": item.id,
        "kind": item.kind,
        "parts": [describe_part(part) for part in item.parts],
        "options": dict(item.options),
        "reference": item.reference,
        "has_mask": item.mask is not None,
        "episode": item.get("episode"),
        "fps": item.get("fps"),
    }
    return digest_of(described)


def files_of(item: Item) -> dict[str, Media]:
    """The pictures and clips of an item, by the names under which their digests are stored."""
    if item.is_row and not listed_pictures(item):
        return {column: item[column] for column in ("image", "video") if item.get(column)}
    return {f"part {number}": part.media for number, part in enumerate(item.media, 1)}


def file_digests(item: Item, shows_media: bool) -> dict[str, str]:
    """The digests of an item's mask and, if the run shows them, of its other files. Unreadable ones are left out."""
    digests = {}
    if shows_media:
        for name, media in files_of(item).items():
            with suppress(ItemError):
                digests[name] = media.digest()
    if item.mask:
        with suppress(ItemError):
            # A build may convert the file, but it keeps the foreground.
            foreground = load_foreground(item.mask, item.picture)
            state = xxhash.xxh3_128(f"{foreground.shape}".encode())
            state.update(foreground.data)
            digests["mask"] = state.hexdigest()
    return digests


def request_digest(request: Request, item: Item, recorded: Mapping[str, str]) -> str:
    """A request's digest. A file that cannot be read is taken to be the one whose digest was `recorded`."""

    def digest(media: Media) -> str:
        try:
            return media.digest()
        except ItemError:
            name = next((name for name, each in files_of(item).items() if each is media), "")
            return recorded.get(name, "unreadable")

    return request.digest(digest)
