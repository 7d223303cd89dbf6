"""What happens in the demo session: an afternoon's work on a service that delivers webhooks."""

from typing import NamedTuple

PROJECT = "/srv/courier"
RULE = "Never edit anything under migrations/, those have already run in production."


class Task(NamedTuple):
    request: str
    title: str
    module: str
    function: str
    failure: str
    finding: str
    outcome: str = ""  # Empty for the task that is still open.


TASKS = [
    Task(
        f"Customers report getting the same webhook twice. Find out why and fix it. {RULE}",
        "Stop duplicate deliveries",
        "dispatch",
        "claim_delivery",
        "AssertionError: expected 1 delivery, got 2",
        "The root cause is a race: `claim_delivery` reads the row and marks it in two statements, so two "
        "workers can both claim it. One UPDATE with RETURNING closes the gap and needs no schema change.",
        "Duplicates are fixed. `claim_delivery` now claims a row in a single statement, and a test with "
        "eight workers gets exactly one delivery.",
    ),
    Task(
        "Good. Next, retries hammer endpoints that are down, so add backoff. From now on, run the tests "
        "before you tell me something is done.",
        "Back off between retries",
        "retry",
        "next_attempt_at",
        "AssertionError: 500 retries were scheduled in the same second",
        "Plain exponential backoff is not enough, because deliveries that failed together retry together. "
        "I chose full jitter, capped at one hour, rather than a shared rate limiter, which would need Redis.",
        "Retries now back off with full jitter in `next_attempt_at`, from 5 seconds up to one hour.",
    ),
    Task(
        "One customer says our signatures fail to verify, but only for some events. Can you look?",
        "Fix signatures on non-ASCII payloads",
        "signing",
        "sign_payload",
        "SignatureMismatch: digest differs for event 'invoice.créé'",
        "It turns out that `sign_payload` signs the JSON before it is encoded, while the sender escapes "
        "non-ASCII characters afterwards. Only events with accents or emoji are affected.",
        "Signatures are now computed over the exact bytes that are sent. Existing secrets stay valid.",
    ),
    Task(
        "The delivery log page takes ten seconds for big accounts. Make it fast. I prefer plain SQL over "
        "the ORM for anything on a hot path.",
        "Speed up the delivery log",
        "history",
        "list_deliveries",
        "AssertionError: 51 queries were made, expected at most 2",
        "The time goes to OFFSET paging and to one query per row for its attempts. I tried caching the "
        "count first, and it did not help: the count is only 3% of the time.",
        "`list_deliveries` now pages by key and fetches attempts in one query: 40 ms on the largest fixture.",
    ),
    Task(
        "Endpoints that have failed for three days should be switched off, and their owner told by mail.",
        "Disable dead endpoints",
        "health",
        "disable_if_dead",
        "AssertionError: the owner was mailed 3 times",
        "The sweep runs on every worker, so each one sends the mail. I decided to send it from the same "
        "transaction that flips the flag, through the outbox, because that is exactly-once already.",
        "Dead endpoints are disabled after 72 hours by `disable_if_dead`, and the owner gets one mail.",
    ),
    Task(
        "Last thing: let customers replay a range of past events from the dashboard.",
        "Replay past events",
        "replay",
        "replay_range",
        "AssertionError: replayed events arrived out of order",
        "Replays lose their order because `replay_range` enqueues them all with the same due time. The next "
        "step is to order the queue by due time and then by event id.",
    ),
]
