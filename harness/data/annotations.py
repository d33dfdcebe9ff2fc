"""Reading the labels that Tiny ImageNet gives its validation images, in `val_annotations.txt`."""

from pathlib import Path

from harness.data.folders import Folder
from harness.errors import InputError


def annotated_classes(split: Folder) -> dict[str, str]:
    """Return the class of each file name in `<split>/<split>_annotations.txt`, if that exists."""
    path = split.file(f"{split.path.name}_annotations.txt")
    classes: dict[str, str] = {}
    for number, line in enumerate(_lines(path) if path.is_file() else (), start=1):
        match line.split():
            case []:
                continue
            case [name, label, *_] if classes.setdefault(name, label) == label:
                continue
        raise InputError(
            f"{path}: line {number}: expected a file's name and its one class, not {line[:80]!r}. "
            "Correct the line, or remove the file to pass over the images"
        )
    return classes


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
