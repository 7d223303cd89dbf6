"""The real Codex, one process for each prompt."""

import json

from tests.support.terminal import Terminal

WINDOW = 100_000
FULL = 95_000  # Reported usage that makes it compact.

_CONFIG = """\
# My own notes, which setup must keep.
model = "gpt-5.5"
model_provider = "loopback"
model_context_window = {window}
approval_policy = "never"
sandbox_mode = "danger-full-access"
chatgpt_base_url = "{url}/backend"
check_for_update_on_startup = false

[model_providers.loopback]
name = "Loopback"
base_url = "{url}/v1"  # Where my model is.
env_key = "LOOPBACK_KEY"
wire_api = "responses"

[analytics]
enabled = false

[feedback]
enabled = false

[features]
plugins = false
apps = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
api_key_model_discovery = false
unbounded_connection_retries = false
"""


class Codex:
    def __init__(self, sandbox, model):
        self.sandbox = sandbox
        self.folder = sandbox.home / ".codex"
        self.config = self.folder / "config.toml"
        self.started = False
        self.folder.mkdir()
        self.config.write_text(_CONFIG.format(url=model.url, window=WINDOW))
        sandbox.env |= {"CODEX_HOME": str(self.folder), "LOOPBACK_KEY": "not-a-key"}
        sandbox.run("git", "init", "--quiet")

    def say(self, text):
        """Start Codex, or resume its last thread, and return the events it printed."""
        resume = ["resume", "--last"] if self.started else []
        self.started = True
        printed = self.sandbox.run("codex", "exec", "--json", *resume, text).stdout
        return [json.loads(line) for line in printed.splitlines()]

    def at_the_keyboard(self):
        with self.config.open("a") as config:
            config.write(f'\n[projects."{self.sandbox.project}"]\ntrust_level = "trusted"\n')
        terminal = Terminal(self.sandbox, "codex", "--no-alt-screen")
        terminal.shows("Use existing model")
        terminal.press("Down", "Enter")
        terminal.shows("(?i)gpt-5.5")
        return terminal


def is_compaction(request):
    return json.loads(request.headers.get("x-codex-turn-metadata", "{}")).get("request_kind") == "compaction"
