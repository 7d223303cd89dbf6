"""The model for the vector search test. `python -m tests.support.embedding` downloads it."""

from pathlib import Path

MODELS = Path(__file__).parents[2] / ".cache" / "models"

if __name__ == "__main__":
    from memd.models.embedding import Embedder

    Embedder(MODELS)
