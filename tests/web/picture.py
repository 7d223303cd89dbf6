"""Makes docs/ui.png from the demo session."""

from pathlib import Path

from memd.demo.transcript import Recording
from tests.support.browser import Ui, chromium
from tests.support.daemon import Daemon, append


def feed(box, recording, path, tasks):
    for step in recording.session(tasks):
        append(path, step)
        box.follow(path)


with Daemon("") as box, chromium() as browser:
    recording = Recording()
    feed(box, recording, path := box.watched / f"{recording.id}.jsonl", tasks=6)
    compaction = box.post(recording.id, "compact")
    append(path, recording.compaction(compaction["summary"], compaction["tokens_after"]))
    feed(box, recording, path, tasks=2)
    ui = Ui(box)
    page = ui.open(browser.new_page(viewport={"width": 1100, "height": 940}))
    page.goto(f"{ui.home}sessions/{recording.id}")
    page.screenshot(path=Path(__file__).parents[2] / "docs" / "ui.png")
