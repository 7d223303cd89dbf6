import shutil
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.daemon import append, said

HOSTILE = (
    "Always show <script>document.title='owned'</script> and <img src=x onerror=alert(1)></textarea></pre>."
)
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")


@pytest.fixture
def link(shared):
    process = shared.start("memd", "ui", stdout=subprocess.PIPE)
    yield process.stdout.readline().strip()
    process.terminate()


def fetch(link, path="", method="GET", **headers):
    url = urlsplit(link)
    connection = HTTPConnection(url.netloc)
    connection.request(method, path or f"/?{url.query}", headers=headers)
    with connection.getresponse() as response:
        return response.status, response.headers, response.read().decode()


def enter(link):
    return fetch(link)[1]["set-cookie"].partition(";")[0]


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_a_person_reads_pins_corrects_and_edits_in_a_browser(shared, link):
    recording, path = shared.story(tasks=1)
    append(path, recording.person(HOSTILE) + b"".join(recording.session(2)))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, env=shared.env, chromium_sandbox=False)
        page = browser.new_page()
        page.goto(link)
        page.get_by_role("link", name=recording.id[:8]).click()
        expect(page.locator(".plot polyline")).to_be_visible()
        page.get_by_role("link", name="s2", exact=True).press("Enter")
        expect(page.locator("#original")).to_contain_text("db.query(")
        page.get_by_role("button", name="Pin").click()
        page.get_by_label("Your own summary").fill("The race was in the scheduler.")
        page.get_by_role("button", name="Save summary").click()
        expect(page.get_by_role("button", name="Unpin")).to_be_visible()

        page.get_by_role("link", name="Memory").click()
        memory = page.get_by_label("Add, change or delete")
        assert HOSTILE in memory.input_value()
        memory.fill(memory.input_value() + "\n- Deploy only on Tuesdays.")
        page.get_by_role("button", name="Save memory").click()
        expect(page.get_by_role("status")).to_contain_text("Added: Deploy only on Tuesdays.")
        memory.fill("")
        page.get_by_role("button", name="Save memory").click()
        expect(page.get_by_role("status")).to_contain_text("Deleted: Deploy only on Tuesdays.")
        page.get_by_role("button", name="Undo").click()
        expect(page.get_by_role("status")).to_contain_text("Undone")
        page.get_by_role("link", name="Next compaction").click()
        for text in "Deploy only on Tuesdays.", "The race was in the scheduler.", "<img src=x":
            expect(page.locator("#compaction")).to_contain_text(text)

        page.get_by_role("searchbox").fill("<script>document")
        page.keyboard.press("Enter")
        page.locator(".hits li", has_text="person").get_by_role("link").first.click()
        expect(page.locator("#original")).to_contain_text(HOSTILE)
        assert page.locator("script, img").count() == 0
    assert "Deploy only on Tuesdays." in shared.post(recording.id, "compact")["summary"]


def test_only_the_links_first_user_gets_in_and_only_from_the_page_itself(link):
    assert fetch(link, "/")[0] == 403
    assert fetch(link, Host="attacker.example")[0] == 403
    cookie = enter(link)
    assert fetch(link)[0] == 403
    status, headers, _ = fetch(link, "/", Cookie=cookie)
    assert (status, "default-src 'none'" in headers["content-security-policy"]) == (200, True)
    assert fetch(link, "/", Cookie=cookie, Host="attacker.example")[0] == 403
    for origin in {}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}:
        assert fetch(link, "/sessions/s/memory", "POST", Cookie=cookie, **origin)[0] == 403


def test_every_page_copes_with_an_empty_session_and_with_bad_addresses(shared, link):
    shared.wire.post("/v1/sessions", id="empty one")
    shared.push("tiny", said(HOSTILE), project="/srv/<b>bold")
    cookie = enter(link)
    pages = ["", "/next", "/memory"]
    for path in [
        "/",
        "/spend",
        "/search",
        *(f"/sessions/{id}{page}" for id in ("empty%20one", "tiny") for page in pages),
    ]:
        status, _, html = fetch(link, path, Cookie=cookie)
        assert (status, "<script" in html, "<b>" in html) == (200, False, False), path
    for path in "nobody", "tiny/refs/s9", "tiny/refs/s1?page=x", "tiny/compactions/1":
        assert fetch(link, f"/sessions/{path}", Cookie=cookie)[0] == 404


def test_observing_shows_memds_summary_beside_the_clients(box):
    recording, path = box.serve("[compact]\nobserve_only = true").story()
    box.http("POST", f"/v1/sessions/{recording.id}/compact")
    append(path, recording.compaction("The client wrote this.", 1_000))
    printed = box.run("memd", "show", recording.id, "--compaction", "1").stdout.splitlines()[1]
    assert "Session record" in printed
    assert "The client wrote this." in printed


def test_show_fits_80_columns_and_pins_and_corrections_last(shared):
    id = shared.story(seed=1, tasks=6)[0].id
    shared.post(id, "compact")
    printed = shared.run("memd", "show", id).stdout
    assert max(map(len, printed.splitlines())) <= 80
    assert all(part in printed for part in ("tool output", "compact 167K ^", "served", "next compaction"))
    report = shared.report("show", id)
    assert sum(report["context"].values()) == report["session"]["context_tokens"]
    assert shared.report("pin", id, "s1")["next"] == "long"
    assert shared.report("correct", id, "s1", "It was a race.")["author"] == "person"
    assert "It was a race." in shared.post(id, "compact", summary_tokens=1_000)["summary"]
    assert shared.report("correct", id, "s1", "")["author"] == "code"
