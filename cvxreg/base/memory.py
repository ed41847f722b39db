"""How much memory is left, so that a job that cannot fit is refused before it starts."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_ROOT = Path("/")


def available_memory() -> float:
    """Bytes that this process can have: on Linux what is free, within a container's or ulimit's cap."""
    caps = [math.inf]
    if hasattr(os, "sysconf"):
        caps.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    caps.append(1024 * _number(_ROOT / "proc/meminfo", r"MemAvailable:\s+(\d+)"))
    caps.append(_number(_ROOT / "proc/self/limits", r"Max address space\s+(\d+)"))
    caps += [_number(file, r"(\d+)") for file in _cgroup_caps()]
    return min(caps)


def _cgroup_caps() -> Iterator[Path]:
    """The files that may cap this process's control group or any above it, in version 2 or 1 of cgroups."""
    for controllers, group in re.findall(r"(?m)^\d+:([^:]*):/(.*)", _text(_ROOT / "proc/self/cgroup")):
        # A container may be told its group's full path and yet see that group as the root, which `parents` ends with.
        for level in (PurePosixPath(group), *PurePosixPath(group).parents):
            if not controllers:
                yield _ROOT / "sys/fs/cgroup" / level / "memory.max"
            elif "memory" in controllers.split(","):
                yield _ROOT / "sys/fs/cgroup/memory" / level / "memory.limit_in_bytes"


def _number(file: Path, pattern: str) -> float:
    match = re.search(pattern, _text(file))
    return int(match[1]) if match else math.inf


def _text(file: Path) -> str:
    return file.read_text() if os.access(file, os.R_OK) else ""
