"""Users' text, made safe to show and to send. Escaping what is escaped already changes nothing."""

from __future__ import annotations

import re

_UNSENDABLE = re.compile("[\0\ud800-\udfff]")
_RAW_BYTES = range(0xDC80, 0xDD00)  # how Python holds the bytes of an argument or a path that are not UTF-8


def one_line(text: str) -> str:
    """Escape whatever could break the line, move the cursor, recolour the terminal or reorder the text."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else _escape(character) for character in text)


def printable(text: str) -> str:
    """Like `one_line`, but keep the line ends. Users' text within it must have been through `one_line`."""
    return "\n".join(map(one_line, text.split("\n")))


def sendable(text: str) -> str:
    """Escape only what a ROS string cannot carry: bytes that are not UTF-8, and NUL, which would end it."""
    return _UNSENDABLE.sub(lambda found: _escape(found[0]), text)


def _escape(character: str) -> str:
    if ord(character) in _RAW_BYTES:
        return f"\\x{ord(character) & 0xFF:02x}"
    return character.encode("unicode_escape").decode()
