"""What the paths of images say: the part of the data, the class, and the group."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from acdl._utils.errors import UsageError
from acdl._utils.messages import listed

Folders = tuple[str, ...]  # from the top down to an image

_PARTS = {
    "train": "train|training|trainval",
    "valid": "val|valid|validation|validate|dev",
    "test": "test|testing|holdout|eval|evaluation",
}
_KINDS_OF_FILE = {"images", "masks", "labels", "annotations"}
WAYS_TO_LABEL = (
    "Put the images in a subfolder per class, or add a table of file names and labels, or take "
    "the class from the path with --label folder, --label folder:2 or --label 'name:^[a-z]+'."
)


def part_named(name: str) -> str:
    """Return 'train' for names such as Train, seg_train or trainA; likewise 'valid' and 'test'."""
    words = re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()
    pattern = r"(?<![a-z])({})(set|data|list|labels?|images?|imgs?)?(?![a-z])"
    return next((part for part in _PARTS if re.search(pattern.format(_PARTS[part]), words)), "")


def is_in_path(source: str | None) -> bool:
    """Whether a value of --label or --groups means a part of the path."""
    return re.fullmatch(r"folder(:[1-9]\d*)?|name:.+", source or "") is not None


def from_path(source: str, image: Path) -> str:
    """The name of the folder so many levels up, or what a pattern finds in the file's name."""
    kind, _, detail = source.partition(":")
    if kind == "folder":
        return ["", *image.parts[:-1]][-min(int(detail or 1), len(image.parts))]
    return found_in(image.name, detail)


def found_in(text: str, pattern: str) -> str:
    """Return what a regular expression, or its first group, finds in the text, or else ''."""
    try:
        match = re.search(pattern, text)
    except re.error as error:
        raise UsageError(f"{pattern!r} is no regular expression: {error}.") from error
    return (match[min(1, match.re.groups)] or "") if match else ""


def divided(places: list[Folders], classes: Collection[str]) -> tuple[list[str], list[Folders]]:
    """Each image's part, or '', and its folders from that of its class down."""
    places = _unwrapped(places, classes)
    tops, seconds = ({place[level] for place in places if place[level:]} for level in (0, 1))
    named = {top: part_named(top) for top in tops if part_named(top) and top not in classes}
    if len(set(named.values())) > 1 and 2 * len(named) >= len(tops):
        parts = [named.get(place[0], "") if place else "" for place in places]
        inner, known = list(places), set(classes)
        for top in sorted(named, key=lambda top: named[top] != "train"):
            rows = [row for row, place in enumerate(places) if place[:1] == (top,)]
            below = _unwrapped([places[row][1:] for row in rows], known)
            known |= {place[0] for place in below if place}
            for row, place in zip(rows, below, strict=True):
                inner[row] = place
        return parts, inner
    named = {second: part_named(second) for second in seconds}
    if all(named.values()) and len(set(named.values())) > 1:  # as in cats/train and cats/test
        parts = [named[place[1]] if place[1:] else "" for place in places]
        return parts, [place[:1] + place[2:] for place in places]
    return [""] * len(places), places


def _unwrapped(places: list[Folders], classes: Collection[str]) -> list[Folders]:
    """Without the single folders that an archive or a habit puts around everything."""
    while len(tops := {place[0] for place in places if place}) == 1 and tops.isdisjoint(classes):
        places = [place[1:] for place in places]
    return places


def why_no_classes(places: list[Folders], inner_are_groups: bool) -> str | None:
    """What the top folders of training images may be instead."""
    inside: dict[str, set[str]] = defaultdict(set)
    for place in filter(None, places):
        inside[place[0]].update(place[1:2])
    tops, lowered = sorted(inside), {top.lower() for top in inside}
    if len(tops) < 2:
        return "its training images are not in two or more class folders"
    if len(lowered & _KINDS_OF_FILE) > 1:
        return f"{listed(tops)} are for segmentation or detection, which have no class per image"
    is_bare = not all(inside.values())
    for top in tops:
        if len(inside[top] & {*tops}) > 1:
            return f"{top!r} holds the other class folders again"
        holds_classes = part_named(top) and is_bare and len(inside[top]) > 1
        if holds_classes or top.lower() in ("test", "testing", "val", "validation"):
            return f"{top!r} may be a part of the data, or a class like the rest of {listed(tops)}"
    shared = set.intersection(*inside.values())
    is_numbered = [all(re.search(r"\d", name) for name in names) for names in (tops, shared)]
    if len(shared) > 1 and is_numbered != [False, True] and not inner_are_groups:
        return f"the classes may be {listed(tops, 4)}, or {listed(sorted(shared), 4)} inside each"
    return None
