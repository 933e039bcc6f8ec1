"""Numbers in print, with no more digits than are known."""

import math

_FEW_ROWS = 100  # Fewer fix only one digit of the share that a score falls short of 1.
_PLAIN = 1e-4, 1e12  # Between these, a number is written without an exponent.


def _order(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def to_place(value: float, doubt: float, grouped: bool = True) -> str:
    """Write a number down to the second significant digit of `doubt`."""
    if not (math.isfinite(value) and 0 < doubt < math.inf):
        return f"{value:z.6g}"
    decimals = 1 - _order(float(f"{doubt:.1e}"))
    if not (value := round(value, decimals)):
        return "0"
    digits = _order(value) + decimals + 1
    if digits > 12:
        return f"{value:.12g}"
    if not _PLAIN[0] <= abs(value) < _PLAIN[1]:
        return f"{value:.{digits - 1}e}"
    return f"{value:{',' * grouped}.{max(decimals, 0)}f}"


def rough(value: float) -> str:
    """Write two significant digits, which is all that is known of an error."""
    return to_place(value, abs(value))


def measured(value: float, span: float) -> str:
    """Write a value of a column as finely as its span calls for. It may be a year, so its digits are not grouped."""
    text = to_place(value, min(span / 10, abs(value) or span), grouped=False)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def score(value: float, rows: float = 0) -> str:
    """Write a score whose best is 1, down to the digit or two that `rows` fix of its shortfall."""
    if math.isnan(value):
        return "not measured"
    if value < -99:
        return "below -99"
    decimals = (0 if 0 < rows < _FEW_ROWS else 1) - _order(max(1 - value, 1e-9))
    return f"{value:z.{2 if value == 1 else min(max(decimals, 1 if value < -1 else 2), 7)}f}"


def percent(share: float, rows: float = 0) -> str:
    """Write a share of some rows. Only a thousand or more fix a decimal, and only all or none read as such."""
    decimals = int(rows >= 1000 and min(share, 1 - share) < 0.1)
    step = 10.0 ** -(decimals + 2)
    if 1e-12 < share < step / 2 or 1e-12 < 1 - share < step / 2:
        return f"under {step:.{decimals}%}" if share < 0.5 else f"over {1 - step:.{decimals}%}"
    return f"{share:z.{decimals}%}"
