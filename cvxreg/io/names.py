"""Names as people type them: finding one among many, and listing some in a message."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

ByName = Mapping[str, float] | Iterable[tuple[str, float]]
Value = TypeVar("Value")
note = logging.getLogger("cvxreg.io").info
_DECIMAL = re.compile(r"(-?\d+)(?:\.|,(?!\d{3}$))(\d*?)0*")  # the comma in 1,000 may set off thousands


class Names:
    """Finds a name as it is spelt or, failing that, under its `name_key`.

    `hint` ends the message about a name that is absent. The names in `exact` are found only as they are spelt.
    """

    def __init__(self, names: Iterable[object], hint: str = "", exact: Collection[str] = ()) -> None:
        self.names = list(map(str, names))
        self._hint = hint
        self._exact = set(exact)
        self._as_spelt = self._places(str)

    def find(self, name: str) -> int | None:
        """The position of `name`, or None. It is an error if several fit equally well."""
        places = self._as_spelt.get(name)
        if not places and name not in self._exact:
            places = self._similar.get(name_key(name))
        if not places:
            return None
        if len(places) > 1:
            raise ValueError(
                f"The name {name!r} is ambiguous: it fits {listing([self.names[place] for place in places])}. "
                "Give them different names."
            )
        return places[0]

    def match(self, names: Sequence[str]) -> list[int | None]:
        """As `find`, but one to one: if both t and T are wanted, neither stands for the other. Notes respellings."""
        if all(name in self._as_spelt for name in names):
            return list(map(self.find, names))
        places = list(map(Names(self.names, exact=[*self._exact, *lookalikes(names)]).find, names))
        pairs = [(self.names[place], name) for name, place in zip(names, places, strict=True) if place is not None]
        note_respellings("columns", pairs)
        return places

    def require(self, names: Sequence[str]) -> list[int]:
        """The position of each of these columns. It is an error if one is absent."""
        places = self.match(names)
        if absent := [name for name, place in zip(names, places, strict=True) if place is None]:
            raise ValueError(
                f"There is no column named {listing(absent)}. The columns are {listing(self.names, most=8)}."
                + self._hint
            )
        return [place for place in places if place is not None]

    def spelt(self, names: Sequence[str]) -> list[str]:
        """As `require`, but each name as it is spelt here."""
        return [self.names[place] for place in self.require(names)]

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


def by_column(
    values: Mapping[str, Value] | Iterable[tuple[str, Value]], columns: Sequence[str], parameter: str
) -> dict[str, Value]:
    """`values` under the names of the `columns` that they stand for."""
    names = Names(columns)
    found: dict[str, Value] = {}
    respelt = []
    for name, value in values.items() if isinstance(values, Mapping) else values:
        if (place := names.find(str(name))) is None:
            raise ValueError(f"`{parameter}` names {name!r}, which is not among the features: {listing(columns)}.")
        if columns[place] in found:
            raise ValueError(f"`{parameter}` names {columns[place]!r} twice.")
        found[columns[place]] = value
        respelt.append((columns[place], str(name)))
    note_respellings("columns", respelt)
    return found


def folded(text: str) -> str:
    """Text without case, spaces and underscores. A gap between digits stays, since 1_11 is not 11_1."""
    words = re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", text).casefold())
    return re.sub(r"(?<!\d)_|_(?!\d)", "", words)


def name_key(name: str) -> str:
    """What respellings of a name share. A wavelength is 428.0 in one format, and 428 in another."""
    key = folded(name)
    number = _DECIMAL.fullmatch(key)
    if number:
        return f"{number[1]}.{number[2]}".removesuffix(".")
    return key


def lookalikes(names: Iterable[str]) -> list[str]:
    """The names that could pass for a respelling of another among them."""
    keys = {name: name_key(name) for name in names}
    shared = set(repeated(keys.values()))
    return [name for name, key in keys.items() if key in shared]


def note_respellings(kind: str, pairs: Sequence[tuple[str, str]]) -> None:
    """`pairs` holds each name as it was found and as it was wanted."""
    respelt = [f"{found!r} for {wanted!r}" for found, wanted in pairs if found != wanted]
    if respelt:
        note(f"Took {listing(respelt, quote=False, most=8)} among the {kind}.")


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
