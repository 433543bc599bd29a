"""Holds the GPUs that gpudoctor lists under each mask against those that libcuda enumerates."""

import json
import sys
from operator import itemgetter
from pathlib import Path
from typing import Any, Optional

from .session import CannotCompare, Session

NO_DEVICE, INVALID_DEVICE = 100, 101

#: {a} is the first GPU's UUID and {z} the last one's; {n} is the last number, and {past} the one after it.
#: On a machine with one GPU the two ends are the same, and most masks still tell two readings of a rule apart.
MASKS = (
    *("", "0", "{n}", "{n},0", "{past}", "-1", "0,-1,{n}", "0,{past},{n}", "{past},0", "0,0", "0,+0", "0,-1,0"),
    *("+0", "-0", " 0", "0gpu2", "0-3", "all", "none", '"0"', "0,", "0,,{n}", ",0", "0{n}", "08", "0x1", "4294967296"),
    *("{a}", "{a:.8}", "{a:.5}", "GPU-", "{z},{a}", "{a},{a:.12}", "{a}0", "{z}, {a}", "0,{z}", "{a},{n}"),
    *("{upper}", "{lower}", "{bare}"),
)


def masks_for(uuids: list[str], instances: list[str]) -> list[str]:
    first, count = uuids[0], len(uuids)
    spellings = {"upper": first.upper(), "lower": first.lower(), "bare": first.removeprefix("GPU-")}
    masks = [mask.format(a=first, z=uuids[-1], n=count - 1, past=count, **spellings) for mask in MASKS]
    if instances:
        masks += [instances[0], instances[-1], f"{instances[-1]},{instances[0]}", f"{uuids[-1]},{instances[0]}"]
    return list(dict.fromkeys(masks))


def hold(session: Session, mask: Optional[str]) -> Any:
    """Returns gpudoctor's listing."""
    listing = session.gpudoctor("gpus", mask=mask)
    cuda = json.loads(session.run([sys.executable, "-I", "-S", str(Path(__file__).with_name("libcuda.py"))], mask))
    if cuda["init_code"] not in ((0,) if mask is None else (0, NO_DEVICE, INVALID_DEVICE)):
        raise CannotCompare(f"cuInit returns {cuda['init_code']}")
    ours = [[(gpu["uuid"] or "").partition("-")[2], gpu["compute_capability"]] for gpu in listing["visible"]]
    label = "mask unset" if mask is None else f"mask {mask!r}"
    if ours == cuda["devices"]:
        session.record(
            "ok", f"{label}: GPUs {[gpu['index'] for gpu in listing['visible']]}, cuInit {cuda['init_code']}"
        )
    elif not listing["mask"]["order_certain"]:
        session.record("skip", f"{label}: gpudoctor says that only CUDA knows the order, which is {cuda['devices']}")
    else:
        session.record("FAIL", f"{label}: gpudoctor {ours}, libcuda {cuda['devices']}, cuInit {cuda['init_code']}")
    return listing


def check_masks(session: Session) -> None:
    listing = hold(session, None)
    gpus = sorted((gpu for gpu in listing["visible"] + listing["hidden"] if gpu["uuid"]), key=itemgetter("index"))
    if not gpus:
        raise CannotCompare("gpudoctor lists no GPU")
    uuids = list(dict.fromkeys(gpu["parent_uuid"] or gpu["uuid"] for gpu in gpus))
    for mask in masks_for(uuids, [instance["uuid"] for gpu in gpus for instance in gpu["mig_instances"]]):
        hold(session, mask)
