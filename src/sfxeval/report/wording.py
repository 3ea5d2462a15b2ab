"""Numbers and lists as the report prints them."""

from collections.abc import Iterable

from sfxeval.tables.metrics import METRICS
from sfxeval.tables.rows import Row

MINUS = "\N{MINUS SIGN}"
NO_VALUE = "\N{EN DASH}"


def number(value: float, *, like: float | None = None, signed: bool = False) -> str:
    """To about three figures, or to as many places as `like` gets."""
    size = abs(value if like is None else like)
    places = sum(size < limit for limit in (2, 10, 100))
    return format(value, f"{'+' if signed else ''}z,.{places}f").replace("-", MINUS)


def interval(row: Row, *, like: float) -> str:
    if row["ci_low"] is None or row["ci_high"] is None:
        return ""
    return f"[{number(row['ci_low'], like=like)}, {number(row['ci_high'], like=like)}]"


def direction(metric: str) -> str:
    better = METRICS[metric].better
    return f"→ {better:g}" if METRICS[metric].has_target else {"higher": "↑", "lower": "↓"}.get(str(better), "")


def heading(metric: str) -> str:
    """The title, with unit and direction."""
    about = METRICS[metric]
    unit = f"({about.unit})" if about.unit not in ("", "1/h") else ""
    return " ".join(filter(None, [about.title, unit, direction(metric)]))


def name(metric: str) -> str:
    """The title, for use within a sentence."""
    title = METRICS[metric].title
    return title[0].lower() + title[1:] if title[1].islower() else title


def quantity(row: Row) -> str:
    """As in "onset error 17.0 ms"."""
    unit = METRICS[row["metric"]].unit
    return f"{name(row['metric'])} {number(row['value'])}{f' {unit}' if unit in ('ms', 'dB') else ''}"


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def listing(words: Iterable[str], *, most: int = 12) -> str:
    """As in "a, b and c"."""
    words = list(words)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 'es' if noun.endswith('s') else 's'}"
