"""Fixtures that several test modules share."""

import signal

import pytest
import xgboost


@pytest.fixture
def default_sigint_handler():
    """Make SIGINT raise KeyboardInterrupt. A background job ignores it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(autouse=True)
def one_xgboost_thread():
    """Its threads spin while they wait, which is slow on a busy machine."""
    with xgboost.config_context(nthread=1):
        yield
