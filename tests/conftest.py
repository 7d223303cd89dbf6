import pytest

from tests.support.daemon import Daemon


@pytest.fixture
def box():
    """A daemon that the test configures and starts."""
    with Daemon() as daemon:
        yield daemon


@pytest.fixture
def memd(box):
    return box.serve("")


@pytest.fixture(scope="module")
def shared():
    """One daemon for the tests of a file that keep to sessions of their own."""
    with Daemon("") as daemon:
        yield daemon
