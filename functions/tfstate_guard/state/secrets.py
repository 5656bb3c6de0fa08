"""Whether a text gives a secret away, as it stands or encoded. Case never matters."""

import re
from base64 import b64encode, urlsafe_b64encode
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from urllib.parse import unquote, unquote_plus

import msgspec

# A shorter value, such as "1" or "db", is in many a name by chance. It counts only as a word of its own.
TELLING_LENGTH = 8
LONGEST_ID = 4096
_LONGEST_ENCODED, _MOST_ENCODED = 256, 100_000  # Each takes ten times its memory.
_WORD_START, _WORD_END = re.compile(r"(?<![^\W_])"), re.compile(r"(?![^\W_])")
_CREDENTIALS = re.compile(
    r"://[^/:\s\[]*:(?!\d*/)[^\s@]{1,512}@"  # Unlike a port, as in `oci://host:5000/image@sha256:…`.
    r"|https?://[^/:\s@]{16,}@"  # A token in the user's place.
    r"|(password|passwd|secret|token|api[_-]?key|signature|[?&;](pwd|sig))=[^&;\s]",
    re.IGNORECASE,
)


def has_credentials(text: str) -> bool:
    """A URL or a connection string has them, whatever is marked."""
    return any(("@" in each or "=" in each) and _CREDENTIALS.search(each) for each in readings(text))


def readings(text: str) -> set[str]:
    """Programs differ in which characters they escape, so it is the text that gets decoded."""
    found = {text}
    if "%" in text or "+" in text:
        once = unquote(text)
        found |= {once, unquote_plus(text), unquote(once), unquote_plus(once)}
    for each in [each for each in found if "\\" in each]:
        with suppress(msgspec.DecodeError, UnicodeError):
            found.add(msgspec.json.decode('"' + re.sub(r'\\?"', r'\\"', each) + '"'))
    return {each.lower() for each in found}


def _encodings(value: str) -> Iterator[str]:
    """In base64, the part that doesn't depend on its neighbours, at each of the three offsets."""
    yield (data := value.encode(errors="replace")).hex()
    for offset in range(3):
        for encode in (b64encode, urlsafe_b64encode):
            yield encode(bytes(offset) + data)[(offset * 4 + 2) // 3 : (offset + len(data)) * 4 // 3].decode()


class Values:
    """A search costs about the same for one value as for thousands."""

    def __init__(self, values: Iterable[str] = (), identifiers: Iterable[str] = ()) -> None:
        """`identifiers` count only whole."""
        self._identifiers, self._words, self._starts = set(identifiers), set[str](), set[str]()
        self._sorted: list[str] = []  # None starts with another, so only one can match at a place.
        self.add(values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Values) and vars(self) == vars(other)

    def add(self, values: Iterable[str]) -> None:
        forms = {value for value in values if 0 < len(value) <= LONGEST_ID}
        worth = sorted(value for value in forms if TELLING_LENGTH <= len(value) <= _LONGEST_ENCODED)
        forms.update(form for value in worth[:_MOST_ENCODED] for form in _encodings(value))
        for form in sorted(map(str.lower, forms)):
            if len(form) < TELLING_LENGTH:
                self._words.add(form)
            elif not self._starts_with_one(form):
                start = end = bisect_right(self._sorted, form)
                while end < len(self._sorted) and self._sorted[end].startswith(form):
                    end += 1
                self._sorted[start:end] = [form]
                self._starts.add(form[:TELLING_LENGTH])

    def shown_by(self, text: str) -> bool:
        if text in self._identifiers:
            return True
        return bool(self._sorted or self._words) and any(map(self._is_in, readings(text)))

    def _is_in(self, text: str) -> bool:
        for at in range(len(text) - TELLING_LENGTH + 1):
            if text[at : at + TELLING_LENGTH] in self._starts and self._starts_with_one(text[at:]):
                return True
        starts = (found.start() for found in _WORD_START.finditer(text)) if self._words else ()
        spans = ((start, start + length) for start in starts for length in range(1, TELLING_LENGTH))
        return any(text[start:end] in self._words and _WORD_END.match(text, end) for start, end in spans)

    def _starts_with_one(self, text: str) -> bool:
        place = bisect_right(self._sorted, text)
        return place > 0 and text.startswith(self._sorted[place - 1])


def reveals(text: str, values: Collection[str]) -> bool:
    """For values that serve one search."""
    return bool(values) and (len(text) > LONGEST_ID or Values(values).shown_by(text))


class Secrets:
    """Those of some states or plans. They are gathered at the first question, which most reads never ask."""

    def __init__(self, gather: Callable[[], Values] | None = None) -> None:
        self._sources: tuple[Callable[[], Values], ...] = (cache(gather),) if gather else ()

    def __eq__(self, other: object) -> bool:
        """An object is the same one whichever secrets surround it. `same_as` compares them."""
        return isinstance(other, Secrets)

    def __hash__(self) -> int:
        return 0

    def __or__(self, other: "Secrets") -> "Secrets":
        both = Secrets()
        both._sources = tuple(dict.fromkeys(self._sources + other._sources))
        return both

    def same_as(self, other: "Secrets") -> bool:
        mine, theirs = ([source() for source in each._sources] or [Values()] for each in (self, other))
        return mine == theirs

    def shown_by(self, text: str | None) -> bool:
        if not text:
            return False
        if len(text) > LONGEST_ID or has_credentials(text):
            return True
        return any(source().shown_by(text) for source in self._sources)


NO_SECRETS = Secrets()
