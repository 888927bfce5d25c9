"""Users' text stays text in a terminal and in a runner's log."""

import re


def printable(text: str) -> str:
    """Control characters and undecodable bytes in a name are spelled out, so that they cannot act."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def plain(text: str) -> str:
    """One line that can be printed anywhere."""
    return inert(printable(text))


def inert(output: str) -> str:
    """A GitHub runner obeys `::command` at the start of any printed line, and `##[` anywhere."""
    return re.sub(r"(?m)^(\s*):(?=:)", r"\1:\\", output).replace("##[", "##\\[")
