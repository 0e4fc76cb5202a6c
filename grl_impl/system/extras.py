"""Packages that only an extra installs."""

from importlib import import_module
from typing import Any

from grl_spec.errors import InputError

PACKAGES = {"cluster": ("distributed",), "neural": ("equinox", "jax", "optax"), "sdp": ("clarabel", "cvxpy")}


def how_to_install(extra: str) -> str:
    """Names the extra's packages. GRL is not on PyPI, so its own name there could be a stranger's package."""
    return f"install the extra [{extra}]: pip install {' '.join(PACKAGES[extra])}"


def from_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"this needs {module}, so {how_to_install(extra)}") from None
