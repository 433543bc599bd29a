"""Replaces what identifies a machine in a snapshot. Paths, process names and log lines stay."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
GID = re.compile(r"([0-9a-f]{4}:){7}[0-9a-f]{4}")
#: It tells the kind of an RDMA address, which the checks need, and nothing of the machine.
GID_PREFIX = re.compile(r"^((0000:){5}ffff:|fe80:(0000:){3})")
ID_KEY = re.compile(r"serial|cluster_uuid|\w*guid")


def _ids(value: Any, is_id: bool = False) -> Iterator[str]:
    if isinstance(value, dict) and "unavailable" not in value:
        for key, member in value.items():
            yield from _ids(member, bool(ID_KEY.fullmatch(key)))
    elif isinstance(value, list):
        for item in value:
            yield from _ids(item, is_id)
    elif isinstance(value, str) and GID.fullmatch(value):
        yield GID_PREFIX.sub("", value)
    elif is_id and isinstance(value, str) and len(value) >= 8:
        yield value


def _of_the_same_shape(old: str, number: int) -> str:
    """The number comes first, so that short prefixes of UUIDs stay distinct."""
    digits = itertools.chain(f"{number:04x}", itertools.repeat("0"))
    return re.sub("[0-9A-Za-z]", lambda _: next(digits), old)


def with_ids_replaced(snapshot: Any) -> Any:
    text = json.dumps(snapshot)
    ids = dict.fromkeys(old for old in [*re.findall(UUID, text), *_ids(snapshot)] if old.strip("0:-"))
    for number, old in enumerate(sorted(ids, key=len, reverse=True), 1):
        text = text.replace(old, _of_the_same_shape(old, number))
    copy = json.loads(text)
    copy["host"]["name"] = "node"
    return copy
