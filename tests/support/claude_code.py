"""The real Claude Code, driven over its stream-json interface."""

import json
import shlex
import shutil
import subprocess

from tests.support.terminal import Terminal

QUIET = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_ERROR_REPORTING DISABLE_AUTOUPDATER"
)
FULL = 990_000  # Reported usage that makes any model compact.


def prepare(sandbox, model, **settings):
    """Point Claude Code in `sandbox` at the scripted model."""
    folder = sandbox.home / ".claude"
    folder.mkdir(exist_ok=True)
    allowed = ["Bash", "Read", "Skill", "Agent"]
    (folder / "settings.json").write_text(json.dumps({"permissions": {"allow": allowed}} | settings))
    sandbox.env |= dict.fromkeys(QUIET.split(), "1")
    sandbox.env |= {
        "CLAUDE_CONFIG_DIR": str(folder),
        "ANTHROPIC_API_KEY": "not-a-key",
        "ANTHROPIC_BASE_URL": model.url,
    }


def use_cloud(sandbox, model, cloud):
    """Make the scripted model stand in for "BEDROCK" or "VERTEX". No credentials are looked for."""
    sandbox.env |= {
        f"CLAUDE_CODE_USE_{cloud}": "1",
        f"CLAUDE_CODE_SKIP_{cloud}_AUTH": "1",
        f"ANTHROPIC_{cloud}_BASE_URL": model.url,
        "ANTHROPIC_VERTEX_PROJECT_ID": "trial",
        "CLOUD_ML_REGION": "us-east5",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "METADATA_SERVER_DETECTION": "none",
    }


def log_in(sandbox, plan):
    """Replace the key with a made-up login to a plan such as "team"."""
    login = {"accessToken": "not-a-token", "expiresAt": 2**42, "subscriptionType": plan}
    login["scopes"] = ["user:inference", "user:profile"]
    (sandbox.home / ".claude" / ".credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    del sandbox.env["ANTHROPIC_API_KEY"]


def manage(sandbox, settings):
    """Put managed settings in an /etc that only this Claude Code and memd see. False where that fails."""
    (folder := sandbox.root / "etc" / "claude-code").mkdir(parents=True)
    (folder / "managed-settings.json").write_text(settings)
    mount = f"{shutil.which('mount')} -t overlay overlay -o lowerdir={folder.parent}:/etc /etc"
    for program in sandbox.bin / "claude", sandbox.bin / "memd":
        script = shlex.join(
            [shutil.which("unshare") or "false", "--mount", "sh", "-c", f'{mount} && exec "$0" "$@"']
        )
        real = program.resolve()
        program.unlink()
        program.write_text(f'#!/bin/sh\nexec {script} {real} "$@"\n')
        program.chmod(0o755)
    return not sandbox.run("claude", "--version", check=False).returncode


class ClaudeCode:
    def __init__(self, sandbox, *arguments):
        self.sandbox = sandbox
        self.events = []
        streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = sandbox.start("claude", "-p", *streams, *arguments, **pipes)

    def type(self, text):
        message = {"type": "user", "message": {"role": "user", "content": text}}
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def say(self, text):
        """Type a prompt and wait for the turn to end. Returns the turn's result."""
        self.type(text)
        for line in self.process.stdout:
            self.events.append(event := json.loads(line))
            if event["type"] == "result":
                return event
        raise AssertionError("Claude Code ended in the middle of a turn")

    def quit(self):
        self.process.stdin.close()
        self.events += map(json.loads, self.process.stdout)
        self.process.wait()

    @property
    def id(self):
        return next(event["session_id"] for event in reversed(self.events) if event["type"] == "result")

    @property
    def transcript(self):
        return next(self.sandbox.home.glob(f".claude/projects/*/{self.id}.jsonl"))

    @property
    def compactions(self):
        """Claude Code's own record of each compaction."""
        return [event["compact_metadata"] for event in self.events if "compact_metadata" in event]


def at_the_keyboard(sandbox, *arguments):
    """Claude Code's interactive interface, past its questions to a new user."""
    state = sandbox.home / ".claude" / ".claude.json"
    answered = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [sandbox.env.get("ANTHROPIC_API_KEY", "")]},
        "projects": {str(sandbox.project): {"hasTrustDialogAccepted": True}},
    }
    state.write_text(json.dumps(json.loads(state.read_text()) | answered))
    terminal = Terminal(sandbox, "claude", *arguments)
    terminal.shows("❯")
    return terminal
