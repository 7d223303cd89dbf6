from tests.manual.commands import PAGE, REGENERATE, render


def test_the_page_of_commands_matches_the_cli():
    assert PAGE.read_text(encoding="utf-8") == render(), f"docs/commands.md is stale. Run: {REGENERATE}"
