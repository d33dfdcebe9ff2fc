"""First guesses at the domains' prompts, from their names."""

import re
from collections.abc import Iterable

from harness.data.built_in import CATALOG
from harness.spec.names import as_words, is_code, normalise_name

PLAIN = "a photo of a {}"
_BUILT_IN = {
    normalise_name(domain): prompt
    for name in ("office_caltech10", "office_home", "domainnet", "pacs")
    for domain, prompt in CATALOG[name].prompts.items()
}
# Words that say nothing about how the images look.
_EMPTY = {
    "photo", "photograph", "image", "img", "picture", "pic", "shot", "data", "dataset", "set",
    "domain", "my", "the", "all", "train", "training", "source", "target",
}  # fmt: skip
# Kinds of picture: "a drawing of a {}".
_MEDIA = {
    "cartoon", "comic", "diagram", "doodle", "drawing", "emoji", "engraving", "icon",
    "illustration", "infographic", "logo", "micrograph", "painting", "render", "rendering", "scan",
    "screenshot", "sculpture", "silhouette", "sketch", "sticker", "tattoo", "watercolor",
    "watercolour", "x-ray", "xray",
}  # fmt: skip
# Words that can precede "photo": "a blurry photo of a {}".
_QUALITIES = {
    "aerial", "blurry", "bright", "clean", "close-up", "cloudy", "color", "colour", "dark",
    "dashcam", "drone", "foggy", "grayscale", "greyscale", "handwritten", "indoor", "infrared",
    "iphone", "lab", "microscope", "noisy", "outdoor", "phone", "rainy", "satellite", "snowy",
    "stock", "street", "studio", "sunny", "synthetic", "thermal", "underwater", "vintage",
}  # fmt: skip
# Circumstances: "a photo of a {} at night".
_SETTINGS = {
    **{word: f"at {word}" for word in ("night", "dawn", "dusk", "sunrise", "sunset")},
    **{word: f"in {word}" for word in ("spring", "summer", "autumn", "winter", "daylight")},
    **{word: f"in the {word}" for word in ("rain", "snow", "fog", "field", "wild", "daytime")},
    **{word: word for word in ("indoors", "outdoors")},
    "day": "in the daytime",
    "nighttime": "at night",
}


def guess_prompts(domains: Iterable[str], noun: str = "domain") -> dict[str, str]:
    """Return a different prompt for each domain. `noun` precedes a name that is only a number."""
    prompts: dict[str, str] = {}
    for domain in domains:
        prompt = known_prompt(domain)
        if not prompt or prompt in prompts.values():
            words = as_words(domain)
            is_bare = is_code(words) and not re.search(r"[^\W\d]{2}", words)
            prompt = f"{PLAIN} from {f'{as_words(noun)} ' * is_bare}{words.replace('{}', '')}"
        prompts[domain] = prompt
    return prompts


def known_prompt(domain: str) -> str | None:
    """Return the prompt for a domain whose name describes a look, or else None."""
    if prompt := _BUILT_IN.get(normalise_name(domain)):
        return prompt
    spaced = re.sub(r"(?<=\w{2})-(?=\w{3})", " ", domain)
    words = [word for word in as_words(spaced).split() if _singular(word) not in _EMPTY]
    if not words:
        return PLAIN
    *before, last = words
    if prompt := _BUILT_IN.get(normalise_name("".join([*before, _singular(last)]))):
        return prompt
    if is_code(phrase := " ".join(words)) and not phrase.startswith("3d "):
        return None
    if _singular(last) in _MEDIA:
        return _with_article(f"{' '.join([*before, _singular(last)])} of a {{}}")
    if setting := _SETTINGS.get(phrase.replace(" ", "")):
        return f"{PLAIN} {setting}"
    if all(word in _QUALITIES or re.fullmatch(r"\w{3,}[^e]ed", word) for word in words):
        return _with_article(f"{phrase} photo of a {{}}")
    return None


def _singular(word: str) -> str:
    return re.sub(r"(?<=ch)es$|(?<!s)s$", "", word)


def _with_article(text: str) -> str:
    return f"an {text}" if re.match(r"[aeiou]|x-?ray", text) else f"a {text}"
