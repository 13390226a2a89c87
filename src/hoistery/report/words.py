"""Text from a user's program, made safe to show."""

import html


def printable(text: str) -> str:
    """With control characters spelled out, so that none can steer a terminal or break a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)


def markup(text: str) -> str:
    """As the content of an HTML or SVG element, or of a quoted attribute."""
    return html.escape(printable(text))
