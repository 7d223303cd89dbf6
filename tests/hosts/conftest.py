import pytest

from tests.support.loopback import Loopback
from tests.support.sandbox import Sandbox, why_not


@pytest.fixture
def model():
    with Loopback() as server:
        yield server


@pytest.fixture
def sandbox(request):
    """A scratch home with the real clients that the test names in `pytest.mark.client`."""
    clients = [name for mark in request.node.iter_markers("client") for name in mark.args]
    for reason in filter(None, map(why_not, clients)):
        pytest.skip(reason)
    with Sandbox(*clients) as box:
        yield box
