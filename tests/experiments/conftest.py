from functools import partial

import pytest

from cvxreg.datasets import simulate_magic
from experiments import command, data
from tests.datasets.magic_files import serving


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """No test reaches the real download, the user's cache or the committed tables."""
    monkeypatch.setattr(command, "TABLES", tmp_path / "project" / "tables")
    monkeypatch.setattr(command, "RECORDS", tmp_path / "project" / "records")
    with serving(monkeypatch, tmp_path / "cache") as server:
        yield server


@pytest.fixture
def small_wheat(monkeypatch):
    monkeypatch.setattr(data, "simulate_magic", partial(simulate_magic, n_snps=400))


@pytest.fixture
def few_features(monkeypatch):
    """For tests that compare runs with each other, and not with the published numbers."""
    monkeypatch.setattr(data, "N_FEATURES", 30)
