import os

# The matrices are small and the tests run in parallel, so BLAS threads would only wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "agg")

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(params=[2**62, 0], ids=["as text", "scanned"])
def either_reader(request, monkeypatch):
    """Runs a test with files of any size read as text, and again with them scanned."""
    from grl_impl.problems import scanning

    monkeypatch.setattr(scanning, "LEAST_BYTES", request.param)
    monkeypatch.setattr(scanning, "_spent", scanning._Spent())
