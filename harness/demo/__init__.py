"""The quickstart's data set and model, which download nothing."""

from pathlib import Path

# An open_clip model, made by scripts/train_tiny_clip.py. It knows digits and these four styles.
MODEL_FOLDER: Path = Path(__file__).resolve().parent / "tiny_clip"

PROMPTS = {
    "handwritten": "a handwritten {}",
    "printed": "a printed {}",
    "outlined": "an outlined {}",
    "coloured": "a coloured {}",
}
