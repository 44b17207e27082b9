"""An event's place in the session's order: its stamp, then for ties its turn in the list.

It is one integer, because a session holds a million of them and the rules only compare them.
"""

type At = int

NEVER: At = 0
TIE_BITS = 32


def seconds(at: At) -> float:
    """The Unix time of a position."""
    return (at >> TIE_BITS) / 1e6
