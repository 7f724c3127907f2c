"""`pytest --krn`. pytest loads this in every run, and it does nothing without the flag."""

from __future__ import annotations

import pytest

from . import install, is_installed


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--krn", action="store_true", help="make numba.cuda mean krn, on CUDA or any OpenCL device")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may import numba.cuda, so this cannot wait for pytest_configure."""
    if early_config.known_args_namespace.krn:
        try:
            install()
        except RuntimeError as error:
            raise pytest.UsageError(str(error)) from None


def pytest_report_header() -> str | None:
    """It opens no device, since a test may yet choose one, or fork."""
    return "numba.cuda: redirected to krn" if is_installed() else None
