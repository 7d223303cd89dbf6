"""What must hold for the request that follows a compaction, whichever client sent it."""

RULE = "Never touch the files under vendor/, and always answer in British English."


def assert_paired(request):
    """Each call has exactly one result, which comes before the model speaks again."""
    waiting, seen, answering = set(), set(), False
    for item in request.items:
        if item.kind == "result":
            assert item.call in waiting, f"result {item.call} has no call"
            waiting.remove(item.call)
            answering = bool(waiting)
            continue
        if waiting:
            assert item.role == "assistant" and not answering, f"calls {waiting} have no result"
        if item.kind == "call":
            assert item.call not in seen, f"call {item.call} is repeated"
            seen.add(item.call)
            waiting.add(item.call)
    assert not waiting, f"calls {waiting} have no result"


def assert_sound(request, rule=RULE):
    """For the first request after a compaction, in which any thinking would be stale."""
    assert rule in request.text
    assert not [item for item in request.items if item.kind == "thinking"]
    assert_paired(request)
