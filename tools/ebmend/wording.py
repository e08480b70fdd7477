"""Phrases that messages share."""

from collections.abc import Iterable, Sequence


def closest(word: str, known: Iterable[str], cutoff: int = 75) -> str | None:
    """The known word that is most like this one, if their likeness is at least `cutoff` out of 100."""
    from rapidfuzz import fuzz, process

    found = process.extractOne(word, sorted(known), scorer=fuzz.ratio, processor=str.lower, score_cutoff=cutoff)
    return found[0] if found else None


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A hint that names the closest known word, if one is close."""
    close = closest(word, known)
    return close and f"did you mean {close}?"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """A number with its noun: `1 patch`, `1,200 patches`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    """A time span as people say it: `0.4 s`, `52 s`, `3 min 07 s`, `26 h 05 min`."""
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"
    return f"{minutes // 60} h {minutes % 60:02} min"
