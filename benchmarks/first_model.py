"""Time `init` and its sweep on a few images, against a plain open_clip loop that only embeds them.

    python -m benchmarks.first_model PACS WORKDIR

PACS is a folder of `<domain>/<class>/<image>`. Twelve images of each class of each source are
copied to WORKDIR, which must be new, and sketches are only described. Both sides start a new
process with an empty cache of embeddings, and RN50's weights on disk.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

PER_CLASS, TARGET = 12, "sketch"
PLAIN_LOOP = """
import pathlib, open_clip, torch
from PIL import Image
model, _, transform = open_clip.create_model_and_transforms("RN50-quickgelu", "openai")
paths = sorted(pathlib.Path("photos").glob("*/*/*"))
with torch.inference_mode():
    for start in range(0, len(paths), 32):
        batch = torch.stack([transform(Image.open(path)) for path in paths[start : start + 32]])
        model.eval().encode_image(batch)
"""


def main(pacs: Path, workdir: Path) -> None:
    for folder in (one for one in pacs.glob("*/*") if one.parent.name != TARGET):
        (copy := workdir / "photos" / folder.relative_to(pacs)).mkdir(parents=True)
        for image in sorted(folder.iterdir())[:PER_CLASS]:
            shutil.copy(image, copy)
    environment = os.environ | {"LANDA_CACHE": str(workdir.absolute() / "cache")}

    def seconds(*arguments: str) -> float:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=workdir, env=environment, check=True)
        return time.perf_counter() - start

    plain = seconds("-c", PLAIN_LOOP)
    described = ("--target", TARGET, "--prompt", "a sketch of a {}", "--backbone", "RN50")
    init = seconds("-m", "harness.init", "photos", *described)
    sweep = seconds("-m", "harness.sweep", "photos.yaml")
    plain = (plain + seconds("-c", PLAIN_LOOP)) / 2
    print(
        f"The plain loop took {plain:.1f} s, init {init:.1f} s and the sweep {sweep:.1f} s, "
        f"which is {sweep / plain:.2f} times the loop, or {(init + sweep) / plain:.2f} with init."
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
