"""Names as people type them: finding one among many, and listing some in a message."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

ByName = Mapping[str, float] | Iterable[tuple[str, float]]
note = logging.getLogger("cvxreg.io").info


class Names:
    """Finds a name as it is spelt or, failing that, whatever its case, spaces and underscores.

    `hint` ends the message about a name that is absent.
    """

    def __init__(self, names: Iterable[object], hint: str = "") -> None:
        self.names = list(map(str, names))
        self._hint = hint
        self._exact = self._places(str)

    def find(self, name: str) -> int | None:
        """The position of `name`, or None. It is an error if several fit equally well."""
        places = self._exact.get(name) or self._similar.get(name_key(name), [])
        if len(places) > 1:
            raise ValueError(
                f"The name {name!r} is ambiguous: it fits {listing([self.names[place] for place in places])}. "
                "Give them different names."
            )
        return places[0] if places else None

    def require(self, names: Sequence[str]) -> list[int]:
        """The position of each of these columns. It is an error if one is absent."""
        places = [self.find(name) for name in names]
        if absent := [name for name, place in zip(names, places, strict=True) if place is None]:
            raise ValueError(
                f"There is no column named {listing(absent)}. The columns are {listing(self.names, most=8)}."
                + self._hint
            )
        return [place for place in places if place is not None]

    def split(self, names: Iterable[str]) -> list[str]:
        """Accept a,b for a b, unless a column has that very name."""
        return [part for name in names for part in ([name] if self.find(name) is not None else name.split(","))]

    @cached_property
    def _similar(self) -> dict[str, list[int]]:
        return self._places(name_key)

    def _places(self, key: Callable[[str], str]) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, name in enumerate(self.names):
            places[key(name)].append(place)
        return places


def by_column(values: ByName, columns: Sequence[str], parameter: str) -> dict[str, float]:
    """`values` under the names of the `columns` that they stand for."""
    names = Names(columns)
    found: dict[str, float] = {}
    for name, value in values.items() if isinstance(values, Mapping) else values:
        if (place := names.find(name)) is None:
            raise ValueError(f"`{parameter}` names {name!r}, which is not among the features: {listing(columns)}.")
        if columns[place] in found:
            raise ValueError(f"`{parameter}` names {columns[place]!r} twice.")
        found[columns[place]] = value
    return found


def name_key(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def tidy(text: str) -> str:
    """Text without padding or a byte-order mark, and with accents composed, so that what looks equal is equal."""
    return unicodedata.normalize("NFC", text.strip().strip("\ufeff\0").strip())


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def listing(items: Sequence[object], *, quote: bool = True, most: int = 5) -> str:
    """The first few items, and a count of the rest."""
    shown = ", ".join(repr(str(item)[:60]) if quote else str(item) for item in items[:most])
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
