import pytest

from tests.support.daemon import replied, routine, said
from tests.support.embedding import MODELS
from tests.support.sandbox import wait_for

pytest.importorskip("onnxruntime", reason="the vectors extra is not installed")


@pytest.mark.skipif(not any(MODELS.rglob("model.onnx")), reason="run python -m tests.support.embedding")
def test_meaning_finds_what_shares_no_word_and_exact_words_still_come_first(box):
    box.places.cache.mkdir(parents=True)
    (box.places.cache / "models").symlink_to(MODELS)
    box.env["HF_HUB_OFFLINE"] = "1"
    box.serve("[recall]\nvectors = true")
    wait_for(lambda: box.status()["vectors"] != "loading")
    topic = said("Customers cannot sign in.") + replied(
        "The root cause is that the password check rejects them."
    )
    box.push("s", topic + routine(24) + said("Paint the header green.") + routine(24))
    box.post("s", "tools/remember", text="Releases are published every Friday.")
    assert "sign in" in box.search("login authentication failure", session="s")[0]["snippet"]
    assert box.search("weekly shipping day", session="s")[0]["ref"] == "project"
    assert box.search("header green", session="s")[0]["score"] == 1


def test_without_its_model_keywords_work_and_status_says_why(box):
    box.env["HF_HUB_OFFLINE"] = "1"
    box.serve("[recall]\nvectors = true").push("s", said("Paint the header green."))
    wait_for(lambda: "could not be loaded" in box.status()["vectors"])
    assert box.search("header")
