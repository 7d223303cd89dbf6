"""Which call a result belongs to."""

import re

from memd.core.entries import Entry, Tool

_STILL_RUNNING = re.compile(r"running with (?:session|cell) ID (\w+)")
_HANDLE = re.compile(r"^(?:session|cell)_id: (\w+)$", re.MULTILINE)
_ENVELOPE_CHARS = 2_500


class Calls:
    """A slow command returns a handle, and its outcome arrives as the result of a call that polls it."""

    def __init__(self) -> None:
        self._by_id: dict[str, Entry] = {}
        self._by_handle: dict[str, Entry] = {}

    def add(self, call: Entry) -> None:
        polled = _HANDLE.search(call.text, 0, 200) if call.tool is Tool.OTHER else None
        self._by_id[call.call] = self._by_handle.get(polled[1], call) if polled else call

    def behind(self, entry: Entry) -> Entry | None:
        return self._by_id.get(entry.call)

    def ended_by(self, result: Entry) -> Entry | None:
        """The call that this result completes; None if it is unknown or still running."""
        call = self.behind(result)
        if call is None or result.agent:
            return None
        if call.tool is Tool.SHELL and result.exit_code is None:
            envelope, divided, _ = result.text[:_ENVELOPE_CHARS].partition("\nOutput:")
            if divided and (running := _STILL_RUNNING.search(envelope)):
                self._by_handle[running[1]] = call
                return None
        return call


def output_of(result: Entry) -> str:
    """A result without the timings and ids that some hosts put before it."""
    at = result.text.find("\nOutput:", 0, _ENVELOPE_CHARS)
    return result.text[at + len("\nOutput:") :] if at > 0 and "Wall time" in result.text[:at] else result.text
