"""The quickstart's data set and model, which need no download."""

from pathlib import Path

# An open_clip model that scripts/train_tiny_clip.py trained on digits in these four styles.
MODEL_FOLDER: Path = Path(__file__).resolve().parent / "tiny_clip"

PROMPTS = {
    "handwritten": "a handwritten {}",
    "printed": "a printed {}",
    "outlined": "an outlined {}",
    "coloured": "a coloured {}",
}
