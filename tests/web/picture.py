"""Makes docs/ui.png from the demo session."""

import shutil
import subprocess
from pathlib import Path

from playwright.sync_api import sync_playwright

from memd.demo.transcript import Recording
from tests.support.daemon import Daemon, append


def feed(box, recording, path, tasks):
    for step in recording.session(tasks):
        append(path, step)
        box.follow(path)


with Daemon("") as box, sync_playwright() as playwright:
    recording = Recording()
    feed(box, recording, path := box.watched / f"{recording.id}.jsonl", tasks=6)
    compaction = box.post(recording.id, "compact")
    append(path, recording.compaction(compaction["summary"], compaction["tokens_after"]))
    feed(box, recording, path, tasks=2)
    link = box.start("memd", "ui", stdout=subprocess.PIPE).stdout.readline().strip()
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), env=box.env, chromium_sandbox=False
    )
    page = browser.new_page(viewport={"width": 1100, "height": 940})
    page.goto(link)
    page.get_by_role("link", name=recording.id[:8]).click()
    page.screenshot(path=Path(__file__).parents[2] / "docs" / "ui.png")
