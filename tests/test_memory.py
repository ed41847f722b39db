import pytest

from cvxreg.base import memory

CAPS = {
    "version 2": ("0::/\n", {"memory.max": 5000}),
    "nested": (
        "0::/jobs/7/step\n",
        {"jobs/7/step/memory.max": "max", "jobs/7/memory.max": 5000, "other/memory.max": 1},
    ),
    "version 1": (
        "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7\n0::/\n",
        {"memory/slurm/job_7/memory.limit_in_bytes": 5000, "memory/memory.limit_in_bytes": 2**63 - 4096},
    ),
    "version 1 in a container": ("4:memory:/docker/abc\n", {"memory/memory.limit_in_bytes": 5000}),
    "version 2, mostly used": (
        "0::/job\n",
        {"job/memory.max": 8000, "job/memory.current": 7000, "job/memory.stat": "inactive_file 3000\nactive_file 1000"},
    ),
    "version 1, mostly used": (
        "4:memory:/\n",
        {
            "memory/memory.limit_in_bytes": 8000,
            "memory/memory.usage_in_bytes": 7000,
            "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 4000",
        },
    ),
    "used by a neighbour": ("0::/a/b\n", {"a/b/memory.max": 6000, "a/memory.max": 9000, "a/memory.current": 4000}),
}


@pytest.mark.parametrize(("groups", "caps"), CAPS.values(), ids=CAPS)
def test_what_a_control_group_has_left_is_seen(tmp_path, monkeypatch, groups, caps):
    files = {"proc/self/cgroup": groups, "proc/meminfo": "MemAvailable:  9 kB\n"}
    for name, content in (files | {f"sys/fs/cgroup/{name}": cap for name, cap in caps.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    assert memory.available_memory() == 5000
