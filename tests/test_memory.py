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
}


@pytest.mark.parametrize(("groups", "caps"), CAPS.values(), ids=CAPS)
def test_a_control_groups_cap_is_seen(tmp_path, monkeypatch, groups, caps):
    files = {"proc/self/cgroup": groups, "proc/meminfo": "MemAvailable:  9 kB\n"}
    for name, content in (files | {f"sys/fs/cgroup/{name}": cap for name, cap in caps.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    assert memory.available_memory() == 5000
