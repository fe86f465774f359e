"""The text of each token id."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, overload

from nbviz.errors import NbvizError


class Vocabulary(Sequence[str]):
    """Decodes on demand. A model's table may have spare rows, which `rows` counts too."""

    def __init__(self, tokenizer: Any, rows: int | None = None) -> None:
        counts = ("__len__", "get_vocab_size")
        count = next(
            (getattr(tokenizer, name) for name in counts if hasattr(tokenizer, name)), None
        )
        if count is None or not hasattr(tokenizer, "decode") or isinstance(tokenizer, bytes):
            raise NbvizError(
                "tokenizer must have decode(ids) and a length, as those of transformers and "
                f"tokenizers do, and an object of type {type(tokenizer).__name__} does not"
            )
        self.tokenizer = tokenizer
        self.known = int(count())
        self._rows = rows or self.known

    def __len__(self) -> int:
        return self._rows

    @overload
    def __getitem__(self, index: int) -> str: ...

    @overload
    def __getitem__(self, index: slice) -> list[str]: ...

    def __getitem__(self, index: int | slice) -> str | list[str]:
        ids = range(self._rows)[index]
        return list(map(self.label, ids)) if isinstance(ids, range) else self.label(ids)

    def label(self, id: int) -> str:
        """Without the space that starts a word. Other blanks are spelled out."""
        if not 0 <= id < self.known:
            return f"#{id}"
        text = self.text([id])
        return text.strip() or repr(text)[1:-1].replace(" ", "␣") or f"#{id}"

    def text(self, ids: list[int]) -> str:
        known = [id for id in ids if 0 <= id < self.known]
        skips_by_default = hasattr(self.tokenizer, "id_to_token")  # As those of `tokenizers` do
        options = {"skip_special_tokens": False} if skips_by_default else {}
        return str(self.tokenizer.decode(known, **options))
