"""A way to write down a conversation in a few lines."""

from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Entry, Kind, Origin, Record, Tool


class Script:
    def __init__(self):
        self.records = []

    def add(self, origin, kind, text, parent=None, usage=0, **fields):
        id = f"r{len(self.records)}"
        self.records.append(Record(id, (Entry(id, origin, kind, text, **fields),), parent, usage=usage))
        return id

    def person(self, text, **fields):
        return self.add(Origin.PERSON, Kind.TEXT, text, **fields)

    def assistant(self, text, **fields):
        return self.add(Origin.ASSISTANT, Kind.TEXT, text, response=f"m{len(self.records)}", **fields)

    def tool(self, tool, subject="", output="ok", paths=(), arguments="", todos=(), **result):
        call = f"c{len(self.records)}"
        fields = {"call": call, "name": tool.value}
        text = arguments or subject or " ".join(paths)
        asked = {"tool": tool, "subject": subject, "paths": tuple(paths), "todos": tuple(todos)}
        self.add(Origin.ASSISTANT, Kind.CALL, text, response=f"m{call}", **fields, **asked)
        return self.add(Origin.TOOL, Kind.RESULT, output, **fields, **result)

    def work(self, kilobytes):
        """Routine reading, two kilobytes to a round."""
        for _ in range(kilobytes // 2):
            n = len(self.records)
            self.tool(Tool.READ, paths=[f"/app/src/part{n}.py"], output=f"value = {n:09}\n" * 112)

    def conversation(self):
        return Conversation(self.records)
