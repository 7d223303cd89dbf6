"""The page as a person uses it, in Chromium. A model's answers are scripted."""

import re

import pytest
from playwright.sync_api import expect

from memd.figures import thousands
from memd.wire import Wire
from tests.support.answers import LONG, answering, model_table
from tests.support.browser import BROWSER, Ui, chromium
from tests.support.checks import RULE
from tests.support.daemon import append, replied, routine, said, used
from tests.support.handovers import GOAL, HISTORY, REMAINING
from tests.support.loopback import Loopback, Raw
from tests.support.pi import Pi
from tests.support.sandbox import Sandbox, wait_for, why_not
from tests.support.side_requests import NUMBERED, SlowWriter

pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium")

HOSTILE = (
    "Always show <script>document.title='owned'</script> and <img src=x onerror=alert(1)></textarea></pre>."
)
CORRECTION = "The race was in the scheduler.\nIt is mended."
NARROW = {"width": 683, "height": 700}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Starts `memd ui` in a sandbox and opens its link. The page's `goto` then takes a path."""
    started = []

    def visit(box):
        ui = Ui(box)
        started.append((ui, context := browser.new_context(base_url=ui.home)))
        page = ui.open(context.new_page())
        page.ui = ui
        return page

    yield visit
    for ui, context in started:
        context.close()
        ui.stop()


@pytest.fixture
def page(shared, visit):
    return visit(shared)


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def follow(within, link):
    within.get_by_role("link", name=link, exact=True).first.click()


def search(page, query):
    page.get_by_role("searchbox").fill(query)
    page.keyboard.press("Enter")


def served(box, id):
    return box.post(id, "compact", preview=True)["summary"]


def under(summary, ref):
    """The lines of a compaction that stand under a span's reference."""
    return re.search(rf"^\[{ref}\]\n(.*?)\n(?:\[s\d|\n)", summary, re.M | re.S)[1]


def reading(box, id, middle=()):
    """A session whose second span is 16K tokens of one file."""
    file = used("Read", "".join(f"rate_{n} = {n * 7919}\n" for n in range(2_300)), file_path="/app/rates.py")
    box.push(id, said("Check the rates.") + routine(20) + file + [*middle] + routine(200, "late"))


def test_a_person_reads_pins_corrects_and_edits(shared, page):
    recording, path = shared.story(tasks=1)
    append(path, recording.person(HOSTILE) + b"".join(recording.session(2)))
    page.reload()
    page.locator(f"a[href$='{recording.id}']").click()
    expect(page.locator(".plot polyline")).to_be_visible()
    page.get_by_text("What staged, collapsed and risk mean").click()
    expect(page.get_by_text("could not be had again")).to_be_visible()
    page.get_by_role("link", name="s2", exact=True).press("Enter")
    expect(page.locator("#original")).to_contain_text("db.query(")
    press(page, "Pin")
    page.get_by_label("Your own summary").fill("The race was in the scheduler.")
    press(page, "Save summary")
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()

    follow(page, "Memory")
    memory = page.get_by_label("Add, change or delete")
    assert HOSTILE in memory.input_value()
    memory.fill(memory.input_value() + "\n- Deploy only on Tuesdays.")
    press(page, "Save memory")
    expect(page.get_by_role("status")).to_contain_text("Added under Notes: Deploy only on Tuesdays.")
    memory.fill("")
    press(page, "Save memory")
    expect(page.get_by_role("status")).to_contain_text("Deleted: Deploy only on Tuesdays.")
    press(page, "Undo the last change")
    expect(page.get_by_role("status")).to_contain_text("Undone")
    follow(page, "Next compaction")
    for text in "Deploy only on Tuesdays.", "The race was in the scheduler.", "<img src=x":
        expect(page.locator("#compaction")).to_contain_text(text)

    search(page, "<script>document")
    page.locator(".hits li", has_text="person").get_by_role("link").first.click()
    expect(page.locator("#original")).to_contain_text(HOSTILE)
    assert page.locator("script, img").count() == 0
    assert "Deploy only on Tuesdays." in shared.post(recording.id, "compact")["summary"]


def test_it_says_what_a_pin_will_keep_of_a_span_that_is_all_reading(shared, page):
    reading(shared, "pinned")
    page.goto("sessions/pinned/refs/s2")
    expect(page.locator("#told")).to_contain_text("Only its reference")
    expect(page.locator("#change")).to_contain_text(re.compile(r"does not keep the \d\dK tokens"))
    promised = page.locator("#change pre").text_content()
    press(page, "Pin")
    expect(page.get_by_role("status")).to_have_text("Pinned.")
    assert page.locator("#told pre").text_content() == promised == under(served(shared, "pinned"), "s2")
    assert "rates.py" in promised
    expect(page.locator("#told h3")).not_to_contain_text("long")


def test_a_pin_keeps_what_it_promised_however_old_the_span_gets(shared, page):
    def turns(lots):
        asked = (said(f"Lot {n} came in. " + "It has many crates. " * 20) for n in lots)
        return [one for ask in asked for one in ask + routine(24) + replied("It was counted. " * 30)]

    pushed = shared.push("ageing", turns(range(8)), window=30_000)
    page.goto("sessions/ageing/refs/s3")
    press(page, "Pin")
    promised = page.locator("#told pre").text_content()
    assert "Person: Lot 2" in promised and "Agent: It was counted." in promised
    shared.push("ageing", turns(range(8, 70)), after=pushed["cursor"])
    assert "Lot 3 came" not in served(shared, "ageing")
    assert under(served(shared, "ageing"), "s3") == promised


def test_a_span_of_any_length_shows_the_text_that_the_agent_will_get(box, visit):
    box.serve("[compact]\nsummary_tokens = 2500")
    for_each = "\n\n".join(f"Part {n} holds. " + "It was read with care, twice. " * 8 for n in range(9))
    turns = (said(f"Check lot {n}.") + replied(f"Lot {n}: {for_each}") + routine(40) for n in range(12))
    box.push("lots", [message for turn in turns for message in turn])
    page, summary = visit(box), served(box, "lots")
    spans = {span["next"]: span["ref"] for span in box.get("lots", "inspect")["spans"]}
    assert {"medium", "short", "left out", "kept"} <= spans.keys()
    for length, ref in spans.items():
        page.goto(f"sessions/lots/refs/{ref}")
        if words := {"left out": "Only its reference", "kept": "The original, as it is"}.get(length):
            expect(page.locator("#told")).to_contain_text(words)
            assert f"[{ref}]\n" not in summary
        else:
            assert page.locator("#told pre").text_content() == under(summary, ref)


def test_a_correction_survives_the_pin_and_a_stale_tab(shared, page):
    reading(shared, "typed")
    stale = page.context.new_page()
    for tab in page, stale:
        tab.goto("sessions/typed/refs/s2")
    page.get_by_label("Your own summary").fill(CORRECTION)
    press(page, "Pin")
    expect(page.get_by_role("status")).to_have_text("Pinned. Your summary is saved.")
    press(stale, "Pin")
    expect(stale.get_by_role("status")).to_have_text("Pinned.")
    expect(stale.get_by_label("Your own summary")).to_have_value(CORRECTION)


@pytest.mark.parametrize(
    ("path", "label", "button"),
    [("refs/s2", "Your own summary", "Save summary"), ("memory", "Add, change or delete", "Save memory")],
)
def test_what_was_typed_survives_a_restart_of_the_page_and_of_the_daemon(memd, visit, path, label, button):
    reading(memd, "s")
    page = visit(memd)
    page.goto(f"sessions/s/{path}")
    typed = page.get_by_label(label).input_value() + HOSTILE
    page.get_by_label(label).fill(typed)
    page.ui.stop()
    restarted = Ui(memd)
    press(page, button)
    expect(page.get_by_role("alert")).to_contain_text("memd ui was restarted")
    restarted.open(page.context.new_page())
    memd.stop()
    press(page, "Try again")
    expect(page.get_by_role("alert")).to_contain_text("memd is not running")
    expect(page.get_by_label("not saved yet")).to_have_value(typed)
    memd.serve()
    press(page, "Try again")
    expect(page.get_by_role("status")).to_contain_text(re.compile("saved", re.I))
    assert "<img src=x" in served(memd, "s")


def test_a_correction_that_is_too_long_gets_the_limit_in_words(shared, page):
    reading(shared, "wordy")
    page.goto("sessions/wordy/refs/s2")
    page.get_by_label("up to 4,000 characters").focus()
    page.keyboard.insert_text(pasted := "A line of twenty ch\n" * 249 + "and the very last ln")
    press(page, "Save summary")
    expect(page.get_by_role("alert")).to_have_text(
        "A summary may have 4,000 characters at most, and this one has 5,000."
    )
    expect(page.get_by_label("not saved yet")).to_have_value(pasted)
    page.get_by_label("not saved yet").fill(pasted[1_000:])
    press(page, "Try again")
    expect(page.get_by_label("Your own summary")).to_have_value(pasted[1_000:])
    expect(page.locator("#told pre")).to_contain_text("and the very last ln")


@pytest.mark.parametrize("query", ["harbour lock is jammed", "jammed harbour"])
def test_a_search_hit_is_marked_and_in_view_with_its_span_and_neighbours(shared, page, query):
    lines = [f"check {n} passed" for n in range(5_000)]
    lines[4_000] = "The harbour lock is jammed."
    reading(shared, "hit", used("Bash", "\n".join(lines), command="make checks") + replied("One is stuck."))
    page.goto("sessions/hit")
    search(page, query)
    expect(page.locator(".hits mark").first).to_be_visible()
    page.locator(".hits a").first.click()
    expect(page.locator("#match")).to_contain_text("harbour")
    for part in page.locator("#match"), *map(page.get_by_text, ("In span", "Previous page", "Next entry")):
        expect(part).to_be_in_viewport()
    expect(page.locator(".neighbour").first).to_contain_text("One is stuck.")
    follow(page, "Previous page")
    expect(page.locator(".neighbour").last).to_contain_text("make checks")
    follow(page, "s3")
    expect(page.locator("#original")).to_contain_text("make checks")
    expect(page.get_by_text("Next page")).to_be_in_viewport()


def test_a_line_stays_under_standing_rules_and_an_undo_keeps_what_was_typed(shared, page):
    shared.push("rules", said(RULE) + routine(60))
    page.goto("sessions/rules/memory")
    memory, heading = page.get_by_label("Add, change or delete"), "## Standing rules\n"
    memory.fill(memory.input_value().replace(heading, f"{heading}- Indent with tabs.\n"))
    press(page, "Save memory")
    expect(page.get_by_role("status")).to_contain_text("Added under Standing rules: Indent with tabs.")
    assert "Indent with tabs." in memory.input_value().partition(heading)[2].partition("\n## ")[0]
    assert "Indent with tabs." in served(shared, "rules")

    memory.fill(memory.input_value() + "- Half a thought\n")
    press(page, "Undo the last change")
    expect(page.get_by_role("status")).to_contain_text("not saved yet")
    press(page, "Save memory")
    expect(page.get_by_role("status")).to_contain_text("Added under Notes: Half a thought")
    assert "Indent with tabs." not in memory.input_value()


def test_it_promises_no_compaction_while_memd_only_observes(box, visit):
    page = visit(box.serve("[compact]\nobserve_only = true"))
    expect(page.get_by_text("No sessions yet")).to_contain_text("memd setup")
    id = box.story()[0].id
    for path in "", "/refs/s1", "/next":
        page.goto(f"sessions/{id}{path}")
        expect(page.get_by_role("note")).to_contain_text("would not be served. memd is only observing")
    expect(page.locator("main")).not_to_contain_text("If the agent asked now")
    assert "would not be served" in " ".join(box.run("memd", "show", id).stdout.split())


def test_the_fresh_link_opens_from_another_local_page(shared, browser, tmp_path):
    ui = Ui(shared)
    (other := tmp_path / "terminal.html").write_text(f'<a href="{ui.link}">Open</a>')
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(other.as_uri())
        follow(page, "Open")
        expect(page.get_by_role("heading", name="Sessions")).to_be_visible()
        assert page.reload().ok
    ui.stop()


def test_a_narrow_window_needs_no_sideways_scrolling_and_shows_the_original(shared, page):
    id = shared.story(seed=2, tasks=6)[0].id
    shared.post(id, "compact")
    page.set_viewport_size(NARROW)
    parts = "", "/next", "/memory", "/compactions/1", "/refs/e9", "/refs/s3"
    for path in "", "search?q=replay", *(f"sessions/{id}{part}" for part in parts):
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"], path
    assert page.locator("#original").bounding_box()["y"] < 0.75 * NARROW["height"]
    follow(page, "Pin or correct")
    expect(page.get_by_role("button", name="Pin")).to_be_in_viewport()


def test_references_are_links_and_a_bar_has_the_scale_of_its_figure(shared, page):
    reading(shared, "linked")
    session = shared.get("linked")
    page.reload()
    row = page.locator("tr", has=page.locator("a[href$='/linked']"))
    expect(row).to_contain_text(f"{thousands(session['context_tokens'])} / {thousands(session['window'])}")
    filled = row.locator("progress").evaluate("bar => bar.position")
    assert filled == pytest.approx(session["context_tokens"] / session["window"])
    page.goto("sessions/linked/next")
    page.locator("#compaction").get_by_role("link", name="s1-").click()
    expect(page.locator("#original")).to_contain_text("Check the rates.")
    follow(page.locator("#original"), "e2")
    expect(page.locator("#original")).to_contain_text("call Read")


def test_tabs_and_hits_are_named_for_their_session_and_a_partial_match_says_so(shared, page):
    shared.push("named", said("Mend the <b>ferry</b> timetable.") + routine(8) + replied("It is mended."))
    title = shared.get("named")["title"]
    assert "<b>ferry</b>" in title
    page.reload()
    follow(page, title)
    expect(page).to_have_title(f"{title} · Overview · memd")
    follow(page, "Memory")
    expect(page).to_have_title(f"{title} · Memory · memd")
    follow(page, "Sessions")
    search(page, "ferry timetable zeppelin")
    expect(page.locator("h2")).to_contain_text("No exact match")
    expect(page.locator(".hits li").first).to_contain_text(title)
    expect(page.locator(".hits .tag").first).to_contain_text("zeppelin")


def test_a_models_summary_of_a_span_and_what_it_cost(box, visit):
    box.env["TEST_KEY"] = "not-a-key"
    with Loopback(answering()) as model:
        box.serve(model_table(model.url, daily_tokens=50_000))
        box.push("s", said("Move the retries.") + routine(24) + replied("That is done."))
        wait_for(lambda: box.get("s", "inspect")["spans"][0]["author"] == "model")
        page, spent = visit(box), box.status()["model"]["tokens_today"]
        follow(page, "Spend")
        expect(page.locator("main")).to_contain_text(f"{spent} of 50K tokens today")
        assert page.locator("progress").evaluate("bar => bar.position") == spent / 50_000 > 0

        model.script = lambda request: Raw(401, {})
        box.push("other", routine(24, "more") + replied("Done."))
        wait_for(lambda: box.status()["model"]["last_error"])
        page.reload()
        expect(page.locator(".notice")).to_contain_text("API key")
    search(page, "queue dropped jobs")
    follow(page, "s1")
    expect(page.locator("h2")).to_contain_text("summarised by model")
    expect(page.locator("pre", has=page.locator("#match"))).to_contain_text(LONG)


@pytest.mark.client("pi")
@pytest.mark.skipif(bool(why_not("pi")), reason=why_not("pi") or "")
def test_a_handover_and_the_compaction_that_a_real_client_committed(visit):
    with Sandbox("pi") as box, Loopback() as model:
        wire = Wire(box.places.socket)
        model.script = SlowWriter(lambda: wire.get("/v1/status")["sessions"][0]["handover_written"])
        pi = Pi(box, model, 60_000, 8_000)
        box.run("memd", "setup", "pi", "--yes", "--no-service", "--offline", "--model", "host")
        box.serve()
        pi.say(f"{RULE} Now check every record.")
        page = visit(box)
        page.locator("table a").click()
        expect(page.locator("#spans tr").nth(1)).to_contain_text("collapsed")
        page.locator("#compactions tr", has_text="committed").get_by_role("link").click()
        expect(page.locator("main")).to_contain_text("The client took it up")
        assert page.locator("#compaction").text_content() in pi.summaries[0]
        expect(page.locator("#compaction")).to_contain_text(GOAL)
        follow(page.locator("#compaction"), "s1")
        expect(page.locator("#told")).to_contain_text(HISTORY)
        follow(page, "Next span")
        expect(page.locator("#told")).to_contain_text(HISTORY)

        follow(page, "Hand-over")
        expect(page.locator("#handover li")).to_have_text([GOAL, REMAINING, NUMBERED])
        follow(page, "Memory")
        memory = page.get_by_label("Add, change or delete")
        memory.fill(re.sub(f".*{REMAINING}\n", "", memory.input_value()))
        press(page, "Save memory")
        follow(page, "Hand-over")
        expect(page.locator("#handover li")).to_have_text([GOAL, NUMBERED])
        follow(page, "Spend")
        spent = wire.get("/v1/status")["model"]["tokens_today"]
        expect(page.locator("main")).to_contain_text(f"{thousands(spent)} of")
        assert spent
