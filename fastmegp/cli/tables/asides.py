"""Rows under the header that are not data: units, totals, averages and footnotes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from .cells import GAPS, NUMERIC_GAPS, quantity, text
from .rows import Row

_TOTAL = r"totals?|sum(?<![a-z]sum)|summe|gesamt|ergebnis"  # not "gypsum"
_AVERAGE = r"mean|average|avg|mittelwert"
_MENTION = re.compile(rf"(?:{_TOTAL}|{_AVERAGE})(?![a-z])")  # in lower case
_ALONE = re.compile(rf"(?:(?:grand |sub-? ?)?(?P<total>{_TOTAL})|(?:{_AVERAGE}|median|sd|std|stdev)\.?)( ?:| \(.*\))?")
_KINDS = 12  # of suspect rows: the commonest are checked,
_SAMPLED = 7  # each by this many of its rows.
_NEAR = (6, 200)  # A number within the range of this many rows is no sum, and the others need not be read.


def asides(body: list[Row], width: int, is_data: set[int]) -> dict[int, str]:
    """Say what each row that is not data is, by its number. The rows numbered in `is_data` are never among them."""
    found = {body[0][0]: "a row of units"} if body and body[0][0] not in is_data and _is_units(body) else {}
    body = body[len(found) :]
    for kind, numbers in _suspects(body, is_data):
        if _are_summaries(body, numbers, kind[0]):
            found |= dict.fromkeys(numbers, "a summary")
            body = [row for row in body if row[0] not in numbers]
    while len(body) > 1 and body[-1][0] not in is_data and (what := _footer(body, width)):
        found[body.pop()[0]] = what
    return found


def names_a_summary(label: str) -> bool:
    """Whether a label holds a word for a total or an average."""
    return _MENTION.search(label.lower()) is not None


def _is_units(body: list[Row]) -> bool:
    """Whether the first row has no numbers, and has different words over columns of numbers."""
    first, below = body[0][1], [cells for _, cells in body[1:20]]
    if any((found := quantity(cell)) and not found.unit for cell in first):
        return False
    words = []
    for i, cell in enumerate(first):
        numbers = sum(quantity(cells[i]) is not None for cells in below if i < len(cells))
        if 2 * numbers > len(below) and quantity(cell) is None and text(cell).lower() not in GAPS | NUMERIC_GAPS:
            words.append(text(cell))
    return len(set(words)) > 1 or any(word[0] + word[-1] in ("()", "[]") for word in words)


def _suspects(body: list[Row], is_data: set[int]) -> Iterator[tuple[tuple, set[int]]]:
    """Group the rows that may be summaries by how they look: the word they use, where it stands, and their gaps."""
    worded, gapped = defaultdict[tuple, set[int]](set), defaultdict[tuple, set[int]](set)
    for number, cells in body:
        mentions = names_a_summary("\n".join(map(str, cells)))
        if number in is_data or not (mentions or "" in cells):
            continue
        gaps = tuple(cell == "" for cell in cells)
        for i, cell in enumerate(cells if mentions else []):
            if word := _MENTION.search(label := text(cell).lower()):
                form = word.start() == 0, word.end() == len(label), label.startswith("grand")
                worded[word[0], i, form, gaps].add(number)
                break
        else:
            gapped["", gaps].add(number)
    for groups in (worded, gapped):  # The commonest first, since inner totals must go before outer ones add up.
        yield from sorted(groups.items(), key=lambda item: -len(item[1]))[:_KINDS]
    yield ("",), {number for number, _ in body[-1:]} - is_data


@np.errstate(all="ignore")
def _are_summaries(body: list[Row], numbers: set[int], word: str) -> bool:
    """Whether most of these rows sum up the rows above them, or most of them the rows below."""
    ends = [-1, *(i for i, (number, _) in enumerate(body) if number in numbers), len(body)]
    blocks = [body[top + 1 : end] for top, end in pairwise(ends[: _SAMPLED + 2])]
    averages = re.fullmatch(_AVERAGE, word) is not None
    for side in (blocks[:-1], blocks[1:]):
        pairs = [(body[i][1], block) for i, block in zip(ends[1:], side, strict=False) if len(block) > 1]
        proofs = np.array([(_means if averages else _sums)(cells, block) for cells, block in pairs])
        rows = sum(len(block) for (_, block), count in zip(pairs, proofs, strict=True) if count)
        # Chance can give a mean or two, or the sum of a few rows.
        if 2 * np.count_nonzero(proofs) > len(pairs) and (proofs.sum() >= 3 if averages else word or rows >= 5):
            return True
    return False


def _sums(cells: list, parts: list[Row]) -> int:
    """Count a row's numbers that lie outside their column's range in `parts`, if all of those are its sum."""
    count = 0
    for i, value in _numbers(cells):
        if any(_is_within(value, _column(parts[-near:], i)) for near in _NEAR):
            continue
        if len(values := _column(parts, i)) and not _is_within(value, values):
            if not np.isclose(values.sum(axis=0), value, rtol=2e-3, atol=0).any():
                return 0
            count += 1
    return count


def _means(cells: list, parts: list[Row]) -> int:
    """Count a row's numbers whose columns vary in `parts`, if all of its numbers are their columns' means."""
    count = 0
    for i, value in _numbers(cells):
        if len(values := _column(parts, i)):
            if not np.any(abs(values.mean(axis=0) - value) <= 0.05 * values.std(axis=0) + 1e-9 * abs(value)):
                return 0
            count += bool((np.ptp(values, axis=0) > 0).any())
    return count


def _numbers(cells: list) -> list[tuple[int, np.ndarray]]:
    """Return the places of a row's numbers, and their values under either decimal mark."""
    return [(i, np.array(found[:2], float)) for i, found in enumerate(map(quantity, cells)) if found]


def _column(rows: list[Row], index: int) -> np.ndarray:
    found = (quantity(cells[index]) for _, cells in rows if index < len(cells))
    return np.array([number[:2] for number in found if number], float).reshape(-1, 2)


def _is_within(value: np.ndarray, values: np.ndarray) -> bool:
    """Whether a number lies among some others, under each decimal mark that reads them all."""
    readable = ~np.isnan(value + values.sum(axis=0))
    between = np.any(values <= value, axis=0) & np.any(values >= value, axis=0)
    return bool(readable.any() and np.all(between | ~readable))


def _footer(body: list[Row], width: int) -> str | None:
    """Say what the last row is, if it is not data."""
    number, cells = body[-1]
    filled = [(i, text(cell)) for i, cell in enumerate(cells) if text(cell)]
    if not filled:
        return "blank"
    place, label = filled[0]
    above = [text(row[place]) for _, row in body[-1000:-1] if place < len(row)]
    if label in above:
        return None
    apart = number > body[-2][0] + 1
    # "Average" may well be a label, unless it is set apart, lacks cells, or ends a column of identifiers.
    odd = apart or len(filled) < width or 5 < len(above) == len(set(above))
    if (word := _ALONE.fullmatch(label.lower())) and (word["total"] or odd):
        return "a summary"
    remark = apart or " " in label or label.startswith("#")
    if width > 1 and len(filled) == 1 and place == 0 and remark and quantity(label) is None:
        return "a footnote"
    return None
