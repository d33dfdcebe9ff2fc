"""Writing small image sets as common tools export them, and reading them with `init`."""

import io
import random
from itertools import product

import pandas as pd
from PIL import Image
from sweeping import resources_of

from harness import init

DOMAINS, CLASSES = ("photo", "sketch"), ("cat", "dog", "fox")


def photograph(seed, size=24):
    content = random.Random(seed).randbytes(24 * 24 * 3)
    return Image.frombytes("RGB", (24, 24), content).resize((size, size))


def mask(seed):
    image = Image.new("L", (24, 24))
    image.paste(255, (0, 0, random.Random(seed).randrange(1, 24), 12))
    return image


def small(seed):
    return photograph(seed, 8)


def encoded(image):
    image.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def fill(root, template, draw=photograph, domains=DOMAINS, classes=CLASSES):
    """Write six images of each domain and class, of which two are test images. Return the rows."""
    rows = []
    for number, (d, c, i) in enumerate(product(domains, classes, range(6))):
        s = "train" if i < 4 else "test"
        path = template.format(d=d, c=c, i=i, s=s, n=number, letter=c[0])
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(encoded(draw(f"{d}{c}{i}")))
        rows.append({"path": path, "label": c, "domain": d, "split": s})
    return pd.DataFrame(rows)


def start(root, *options):
    (output := root.parent / "sweep.yaml").unlink(missing_ok=True)
    status = init.main([str(root), "--backbone=tiny-digits", f"--output={output}", *options])
    return None if status else resources_of(output).images["sweep"]


def assert_reads(found, rows, *columns):
    assert found
    seen = [
        {"path": found.relative(i.path), "label": found.classes[i.label], "domain": i.domain}
        | {"split": i.part.replace("validation", "train")}
        for i in found.images
    ]
    columns = ["path", "label", *columns]
    assert sorted(pd.DataFrame(seen)[columns].to_numpy().tolist()) == sorted(
        rows[columns].to_numpy().tolist()
    )
