"""Whether a fold keeps every action of a support agent and of a research agent.

`python -m benchmarks.agents FOLDER` also writes the texts for a blind reading. Each conversation is played
through the library with no model, and cut at its last fold. FOLDER/support and FOLDER/research get:

  before.txt    the conversation up to the cut, for whoever writes the questions
  no-model.md   what the model is sent at the cut, with long tool output in the tail clipped
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, report
from benchmarks.generated import Generated, Json, research, support
from memd.client import Client
from memd.core.text.clipping import both_ends

CONVERSATIONS = {"support": support, "research": research}
WINDOW, MAX_OUTPUT, SEEDS = 32_000, 4_000, 5
_TAIL_BYTES = 400


def last_fold(client: Client, id: str, talk: Generated, window: int) -> tuple[int, list[Json]]:
    """How many messages there were at the last fold, and its view."""
    session = client.session(id, window=window, max_output=min(MAX_OUTPUT, window // 8), **talk.options)
    folds = []
    for at, message in enumerate(talk.messages):
        if message["role"] == "assistant":
            view = session.view(talk.messages[:at])
            folds += [(at, view)] * (session.state["action"] == "fold")
    if not folds:
        raise SystemExit(f"{id} fits a window of {window:,} tokens, so it was never folded.")
    return folds[-1]


def rendered(messages: list[Json], clip: int | None = None) -> str:
    blocks = []
    for message in messages:
        if text := message["content"]:
            text = both_ends(text, clip) if clip and message["role"] == "tool" else text
            blocks.append(f"[{message['role']}]\n{text}")
        functions = (call["function"] for call in message.get("tool_calls", ()))
        blocks += [f"[call {function['name']}]\n{function['arguments']}" for function in functions]
    return "\n\n".join(blocks) + "\n"


def kept(talk: Generated, cut: int, view: list[Json]) -> list[bool]:
    """For each folded action, whether one line of the record has all the values that tell it apart."""
    records = [one["content"] for one in view if str(one["content"]).startswith("# Session record")]
    lines = "\n".join(records).splitlines()
    folded = [values for at, values in talk.actions.items() if at < cut and talk.messages[at] not in view]
    return [any(all(value in line for value in values) for line in lines) for values in folded]


def measure() -> Iterator[Figure]:
    with Client(in_process=True) as client:
        for window in WINDOW, 16_000:
            for name, generate in CONVERSATIONS.items():
                found = []
                for seed in range(SEEDS):
                    talk = generate(seed)
                    found += kept(talk, *last_fold(client, f"{name}-{window}-{seed}", talk, window))
                title = f"Actions kept, {name}, {window // 1000}K window"
                yield Figure(title, 100 * sum(found) / len(found), "%", ">= 100", f"of {len(found)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--window", type=int, default=WINDOW)
    options = parser.parse_args()
    if not options.folder:
        report(measure())
        return
    with Client(in_process=True) as client:
        for name, generate in CONVERSATIONS.items():
            talk, folder = generate(options.seed), options.folder / name
            cut, view = last_fold(client, name, talk, options.window)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "before.txt").write_text(rendered(talk.messages[:cut]), encoding="utf-8")
            (folder / "no-model.md").write_text(rendered(view, _TAIL_BYTES), encoding="utf-8")
            found = kept(talk, cut, view)
            print(f"{folder}: {cut} messages; {sum(found)} of {len(found)} folded actions are kept")


if __name__ == "__main__":
    main()
