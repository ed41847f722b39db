"""How much memory is left, so that a job that cannot fit is refused before it starts."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_ROOT = Path("/")


def available_memory() -> float:
    """Bytes that this process can have: on Linux what is free, within ulimit's cap and what a container has left."""
    caps = [math.inf]
    if hasattr(os, "sysconf"):
        caps.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    caps.append(1024 * _number(_ROOT / "proc/meminfo", r"MemAvailable:\s+(\d+)"))
    mapped = 1024 * _number(_ROOT / "proc/self/status", r"VmSize:\s+(\d+)", absent=0)
    caps.append(_number(_ROOT / "proc/self/limits", r"Max address space\s+(\d+)") - mapped)
    caps += _left_in_cgroups()
    return min(caps)


def _left_in_cgroups() -> Iterator[float]:
    """What is left in this process's control group and in each above it, in version 2 or 1 of cgroups."""
    for controllers, group in re.findall(r"(?m)^\d+:([^:]*):/(.*)", _text(_ROOT / "proc/self/cgroup")):
        # A container may be told its group's full path and yet see that group as the root, which `parents` ends with.
        for level in (PurePosixPath(group), *PurePosixPath(group).parents):
            if not controllers:
                yield _left(_ROOT / "sys/fs/cgroup" / level, "memory.max", "memory.current", "")
            elif "memory" in controllers.split(","):
                folder = _ROOT / "sys/fs/cgroup/memory" / level
                yield _left(folder, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")


def _left(group: Path, cap: str, usage: str, prefix: str) -> float:
    """The usage includes cached files, which the kernel gives up on demand."""
    cached = re.findall(rf"(?m)^{prefix}(?:in)?active_file (\d+)", _text(group / "memory.stat"))
    used = _number(group / usage, r"(\d+)", absent=0) - sum(map(int, cached))
    return max(0, _number(group / cap, r"(\d+)") - max(0, used))


def _number(file: Path, pattern: str, absent: float = math.inf) -> float:
    match = re.search(pattern, _text(file))
    return int(match[1]) if match else absent


def _text(file: Path) -> str:
    return file.read_text() if os.access(file, os.R_OK) else ""
