"""Makes a user's or a model's text safe to put in a message for any service.

Services differ in what they parse, few can escape it, and Apprise passes most of it on. So each character that could
start a mention, a link or markup is replaced by one that looks like it and means nothing.
"""

import re
import unicodedata

LOOKALIKES = {
    "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}",
    ">": "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
    "*": "\N{ASTERISK OPERATOR}",
    "`": "\N{MODIFIER LETTER GRAVE ACCENT}",
    "~": "\N{TILDE OPERATOR}",
    "|": "\N{DIVIDES}",
    "\\": "\N{SET MINUS}",
    ":": "\N{RATIO}",
    ".": "\N{ONE DOT LEADER}",
} | {character: unicodedata.lookup(f"FULLWIDTH {unicodedata.name(character)}") for character in "@#&=_[]{}"}
ACTIVE = re.compile(
    r"""
    [<>*`~|\\@\[\]{}]
    | (?<![^\W_])_ | _(?![^\W_])    # but for one inside a word, as in send_mail
    | \#(?=\S)                      # a channel or a tag
    | &(?=\#|\w+;)                  # an HTML entity
    | =(?=\?)                       # an encoded word in a mail header
    | (?<!\d):(?=\S) | :(?=[^\s\d]) # a URL or an emoji's name, but not a time of day
    | (?<=\w)\.(?=[^\W\d]{2})       # a domain, which services turn into a link
    """,
    re.VERBOSE,
)
JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"
"""The only invisible characters that are kept, since some scripts and emoji need them."""


def plain_line(text: str, most: int) -> str:
    """One line of at most that many characters. Put words before it, since some markup needs the start of a line."""
    words = " ".join(text[: most * 10].split())
    line = "".join(each for each in words if each in JOINERS or unicodedata.category(each) not in ("Cc", "Cf", "Cs"))
    if len(line) > most or len(text) > most * 10:
        line = f"{line[: most - 1].rstrip()}…"
    return ACTIVE.sub(lambda match: LOOKALIKES[match[0]], line)
