"""The scripts and styles that `js/build.mjs` makes."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files


@cache
def bundle(name: str) -> str:
    return files("nbviz").joinpath("static", name).read_text(encoding="utf-8")


@dataclass(frozen=True)
class Element:
    """A custom element, which the bundle of that name defines."""

    name: str
    bundle: str

    @cached_property
    def tag(self) -> str:
        """Outputs saved by different releases can share a page, each with its own script."""
        digest = hashlib.sha256(bundle(f"{self.bundle}.js").encode()).hexdigest()
        return f"nbviz-{self.name}-{digest[:8]}"

    @property
    def script(self) -> str:
        """It acts once, however often a page includes it."""
        code = bundle(f"{self.bundle}.js") + f';{self.bundle}.define("{self.tag}")'
        return f'<script>if(!customElements.get("{self.tag}"))(()=>{{{code}}})()</script>'
