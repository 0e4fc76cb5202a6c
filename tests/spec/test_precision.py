"""FLINT's precision belongs to the process, so whoever sets it must wait for whoever holds it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from flint import ctx, fmpq_mat

import grl_impl as grl
import grl_spec
from grl_spec import precision
from grl_spec.reference import verdict_of


class WatchedContext:
    """Notes, whenever the precision is set, whether another thread is kept out."""

    def __init__(self):
        self.was_locked = []

    def workprec(self, bits):
        with ThreadPoolExecutor(1) as other:
            self.was_locked.append(not other.submit(precision._turn.acquire, blocking=False).result())
        return ctx.workprec(bits)


@pytest.mark.parametrize("user", ["checker", "reference"])
def test_the_precision_is_set_under_the_shared_lock(user, monkeypatch):
    certificate, watched = grl.analyze(grl.load("example:baird")).certificate(), WatchedContext()
    monkeypatch.setattr(precision, "ctx", watched)
    monkeypatch.setattr(precision, "_turn", type(precision._turn)())
    if user == "checker":
        assert grl_spec.verify(certificate)
    else:
        assert verdict_of(fmpq_mat([[1]]), fmpq_mat([[0]])) == "converges"
    assert watched.was_locked and all(watched.was_locked)
