"""Matching the names that people type to the names that files hold."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# The full-width forms of ASCII, as East Asian keyboards type them. NFKC would also turn 10² into 102.
NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


def tidy(text: str) -> str:
    """Return text as it looks: accents composed, and spaces single and only between words."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").split())


def loose(name: str) -> str:
    """Return what is left of a name when letter case, spaces and underscores do not count."""
    return "".join(tidy(name).translate(NARROW).casefold().replace("_", " ").split())


def without_unit(header: str) -> str:
    """Return a header less a unit at its end, as in "T (°C)", "T [K]" or "yield %"."""
    return re.sub(r"(?<=.)(\([^()]*\)|\[[^][]*\]|[,/]? ?%)$", "", tidy(header)).strip()


def match(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Pair wanted names with `names`: exactly, or else loosely where that leaves no doubt on either side."""
    available = set(names)
    pairs = {name: name if name in available else tidy(name) for name in wanted}
    exact = {name: found for name, found in pairs.items() if found in available}
    rest: dict[str, tuple[list[str], list[str]]] = {}
    for side, group in enumerate((pairs.keys() - exact.keys(), available - set(exact.values()))):
        for name in group:
            rest.setdefault(loose(name), ([], []))[side].append(name)
    return exact | {ours[0]: theirs[0] for ours, theirs in rest.values() if len(ours) == len(theirs) == 1}


def find(name: str, names: Sequence[str]) -> str | None:
    """Return the one of `names` that `name` means, if there is one."""
    return match([name], names).get(name)
