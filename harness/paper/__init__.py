"""The accuracies in Tables 1 to 10 of the LanDA paper, as printed."""

import csv
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from statistics import fmean, mode

# The rows of the paper's tables, by the names that sweep files use.
ROW_NAMES = {
    "zero_shot_generic": "CLIP ZS(G)",
    "zero_shot_adapted": "CLIP ZS(A)",
    "linear_probe": "CLIP LP",
    "lads": "LADS",
    "landa": "LanDA",
}
BACKBONES = {
    "ViT-L/14": ("ViT-L-14", "timm/vit_large_patch14_clip_224.openai"),
    "ViT-B/16": ("ViT-B-16", "timm/vit_base_patch16_clip_224.openai"),
    "RN50": ("RN50", "timm/resnet50_clip.openai"),
}
# The share of each domain that the paper scores, where it drew a split that it did not publish.
TEST_SHARE = {"office_home": 0.3}
ROUNDING = 0.0151  # the largest gap between a printed and a recomputed EXT that rounding explains


@dataclass(frozen=True)
class Panel:
    """The published results for one scenario in one table."""

    table: int
    dataset: str
    backbone: str
    sources: tuple[str, ...]
    target: str
    rows: dict[str, dict[str, float]]  # by method, then by domain or "EXT"

    def has_inconsistent_ext(self, method: str) -> bool:
        """Whether a method's printed EXT disagrees with the one computed from its row."""
        row = self.rows[method]
        implied = (fmean(row[source] for source in self.sources) + row[self.target]) / 2
        return abs(row["EXT"] - implied) > ROUNDING


@cache
def panels() -> tuple[Panel, ...]:
    """Return all panels, in the paper's order."""
    found: dict[tuple[str, ...], dict[str, dict[str, float]]] = {}
    _, *lines = csv.reader((files(__name__) / "published.csv").read_text("utf-8").splitlines())
    for *place, method, column, accuracy in lines:
        found.setdefault(tuple(place), {}).setdefault(method, {})[column] = float(accuracy)
    return tuple(
        Panel(int(table), dataset, backbone, tuple(sources.split("+")), target, rows)
        for (table, dataset, backbone, sources, target), rows in found.items()
    )


def backbone_of(model: str) -> str | None:
    """Return the paper's name for an open_clip model, or None if the paper does not use it."""
    for name, (architecture, repository) in BACKBONES.items():
        tags = (f"{a}{gelu}/openai" for a in (name, architecture) for gelu in ("", "-quickgelu"))
        if model in (name, f"hf-hub:{repository}", *tags):
            return name
    return None


def zero_shot(dataset: str, backbone: str) -> dict[str, float]:
    """Return the published ZS(G) accuracy (generic zero-shot) on each domain's test split.

    A domain appears in several tables, so the most common value is used.
    """
    printed: dict[str, list[float]] = {}
    for panel in panels():
        if (panel.dataset, panel.backbone) == (dataset, backbone):
            for column, accuracy in panel.rows.get("CLIP ZS(G)", {}).items():
                printed.setdefault(column, []).append(accuracy)
    return {domain: mode(values) for domain, values in printed.items() if domain != "EXT"}
