"""Print the table of docs/results.md, and draw reports/overview.png, from the committed reports.

python -m scripts.overview
"""

from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from harness.reports.figures.canvas import STYLE

REPORTS = Path(__file__).parents[1] / "reports"
DEVELOPMENT = {"pacs_rn50": "PACS, RN50", "office_caltech10_rn50": "Office-Caltech10, RN50"}
# These embed the images of a development set.
NEW_BACKBONES = {"pacs_vit_b16": "PACS, ViT-B/16", "pacs_subset_vit_l14": "PACS subset, ViT-L/14"}
UNSEEN = NEW_BACKBONES | {
    "domainnet_sample": "DomainNet sample, RN50",
    "digits_rn50": "Digits sample, RN50",
}
BENCHMARKS = DEVELOPMENT | UNSEEN
DESCRIBED_ONLY = {
    "zero_shot_generic": "Zero-shot, class names",
    "zero_shot_adapted": "Zero-shot, the target's prompt",
    "zero_shot_ensemble": "Zero-shot, 80 prompts",
    "linear_probe": "Linear probe",
    "wise_ft": "WiSE-FT",
    "gda": "GDA",
    "lads": "LADS",
    "landa": "LanDA",
    "text_kernel": "TextKernel (ours)",
}
WITH_IMAGES = {"m3sda": "M3SDA", "stem": "STEM", "text_kernel_em": "TextKernel+EM (ours)"}
METHODS = DESCRIBED_ONLY | WITH_IMAGES


def accuracies() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each method's mean accuracy on the target in each report, and whether it was tuned.

    A method that a report tuned has its tuned accuracy, whether that is higher or lower.
    """
    default, shown = {}, {}
    for name in BENCHMARKS:
        rows = pd.read_csv(REPORTS / name / "results.csv")
        means = rows[rows.domain == rows.target].groupby(["setting", "method"]).accuracy.mean()
        default[name] = means["default"]
        shown[name] = means.get("tuned", default[name]).combine_first(default[name])
    scores, untuned = (pd.DataFrame(columns).loc[list(METHODS)] for columns in (shown, default))
    # A report with a search repeats the default rows of the methods that it did not tune.
    return scores, scores != untuned


def table(scores: pd.DataFrame, is_tuned: pd.DataFrame) -> str:
    header = [*(f"{title} †" for title in DEVELOPMENT.values()), *UNSEEN.values()]
    lines = [["Accuracy on the target (%)", *header]]
    lines.append(["---", *["---:"] * len(scores.columns)])
    for methods in (DESCRIBED_ONLY, WITH_IMAGES):
        if methods is WITH_IMAGES:
            lines.append(["*With unlabelled target images*", *[""] * len(scores.columns)])
        own = scores.loc[list(methods)].round(2)
        for name, title in methods.items():
            pairs = zip(own.loc[name], own.max(), strict=True)
            cells = [f"**{v:.2f}**" if v == top else f"{v:.2f}" for v, top in pairs]
            marked = zip(cells, is_tuned.loc[name], strict=True)
            lines.append([title, *(f"{cell} §" if tuned else cell for cell, tuned in marked)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def draw(scores: pd.DataFrame) -> Figure:
    figure = Figure((1.9 + 1.7 * len(scores.columns), 3.5))
    grid = figure.subplots(1, len(scores.columns), sharey=True)
    labels = [f"{title} ‡" if name in WITH_IMAGES else title for name, title in METHODS.items()]
    colours = ["C3" if name.startswith("text_kernel") else "C0" for name in METHODS]
    for axes, (name, title) in zip(grid, BENCHMARKS.items(), strict=True):
        axes.scatter(scores[name], labels, color=colours, s=18, zorder=2)
        axes.axhline(len(DESCRIBED_ONLY) - 0.5, color="0.3", linewidth=0.8)
        axes.grid(axis="y", color="0.9")
        unseen = "unseen backbone" if name in NEW_BACKBONES else "unseen data"
        kind = "development" if name in DEVELOPMENT else unseen
        axes.set_title("\n".join([title, f"({kind})"]), fontsize=8)
        axes.margins(x=0.12)
    grid[0].invert_yaxis()
    figure.supxlabel(
        "Accuracy on the target (%); each panel has its own scale. "
        "‡ sees unlabelled target images. Methods that were tuned are shown tuned.",
        fontsize=8,
    )
    return figure


def main() -> None:
    scores, is_tuned = accuracies()
    with matplotlib.rc_context(STYLE):
        draw(scores).savefig(REPORTS / "overview.png", metadata={"Software": None})
    print(table(scores, is_tuned))


if __name__ == "__main__":
    main()
