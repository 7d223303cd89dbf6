from itertools import count

import pytest

from memd.client import Client
from memd.demo.scratch import scratch_folder
from tests.support.agent import Agent

_serial = count()


@pytest.fixture(scope="package")
def engine():
    with Client(in_process=True) as client:
        yield client


@pytest.fixture(scope="package")
def start(engine):
    """An agent with a new session. With this window memd folds at 48K, and the queue's mark is 51K."""

    def start(api="anthropic", window=60_000, client=engine, **options):
        return Agent(
            client.session(f"agent-{next(_serial)}.", window=window, max_output=4_000, **options), api
        )

    return start


@pytest.fixture
def scratch():
    with scratch_folder() as scratch:
        yield scratch
