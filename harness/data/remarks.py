"""What the search for images passed over or found doubtful, to be told to the user."""

from collections import Counter
from dataclasses import dataclass, field

# Reasons for passing over a file. In a message, each follows a number of files.
LOOSE = "outside any class folder"
HIDDEN = "hidden or of the operating system"
REPEATED = "in a folder that repeats other splits"
RAW = "in a folder named raw"
UNLISTED = "beside the listed images but not listed"
EXCLUDED = "of classes that dataset.classes leaves out"
EXPECTED = {HIDDEN, REPEATED, RAW, UNLISTED, EXCLUDED}  # these need no warning


@dataclass
class Remarks:
    """Collects remarks while a domain, or a whole data set, is read."""

    passed_over: Counter[str] = field(default_factory=Counter)  # numbers of files, by reason
    warnings: list[str] = field(default_factory=list)
    # The subfolders of each class folder that has several, and no images outside them.
    nested: dict[str, list[str]] = field(default_factory=dict)
    # The subfolders that every class folder of a domain has, if they all have the same ones.
    common_subfolders: list[str] = field(default_factory=list)
