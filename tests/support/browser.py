"""`memd ui` in a sandbox, and the real Chromium to look at it with."""

import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.sandbox import Sandbox

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")


@contextmanager
def chromium():
    with Sandbox() as box, sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, env=box.env, chromium_sandbox=False)


class Ui:
    """The running command, and its first link."""

    def __init__(self, box):
        self._process = box.start("memd", "ui", stdout=subprocess.PIPE)
        self.link = self._process.stdout.readline().strip()
        self.home = self.link.partition("?")[0]

    def open(self, page):
        page.goto(self.link)
        page.wait_for_url(self.home)
        return page

    def stop(self):
        self._process.terminate()
        self._process.wait()
