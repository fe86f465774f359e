"""The mark on a note or a problem that redaction may keep."""


class Shareable(str):
    """nbviz's own words, with nothing in them that came from the data.

    Joining or formatting it gives a plain `str` again, which redaction leaves out.
    """

    __slots__ = ()
