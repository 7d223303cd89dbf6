import asyncio
import threading
from contextlib import ExitStack

import pytest

from memd.client import Client
from tests.support import frameworks
from tests.support.frameworks.clerk import LIMITS, TOOLS, Clerk
from tests.support.loopback import Loopback
from tests.support.sandbox import Sandbox


@pytest.fixture
def sandbox():
    with Sandbox() as box, frameworks.isolated(box):
        yield box


@pytest.fixture
def clerk():
    return Clerk()


@pytest.fixture
def model(clerk):
    with Loopback(clerk) as server:
        yield server
        clerk.release.set()


@pytest.fixture
def start(sandbox, model):
    """Makes an agent in a framework, or skips the test where that is not installed."""
    with ExitStack() as stack:

        def start(framework, api="anthropic"):
            if reason := frameworks.why_not(framework):
                pytest.skip(reason)
            module = frameworks.load(framework)
            return Running(module, module.Driver(model.url, api, sandbox.project, TOOLS), stack)

        yield start


class Running:
    """An agent on one event loop, which can be moved from engine to engine."""

    def __init__(self, module, driver, stack):
        self.module, self.driver, self._stack = module, driver, stack
        self.run = stack.enter_context(asyncio.Runner()).run

    def adapter(self, **options):
        """With an engine of its own, which has seen nothing."""
        client = self._stack.enter_context(Client(in_process=True))
        return self.module.Memd(client, **LIMITS | {"hand_over": False} | options)

    def await_the_handover(self):
        for thread in threading.enumerate():
            if thread.name == "memd hand-over":
                self.run(asyncio.to_thread(thread.join, 60))

    def say(self, text, image=False):
        return self.run(self.driver.say(text, image))
