"""Note the user's objects before a traced call, and put them back after it."""

from nbviz.formats.live.state.snapshot import Snapshot

__all__ = ["Snapshot"]
