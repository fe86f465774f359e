"""Pieces of HTML that survive JupyterLab's sanitiser and suit both themes.

So: inline styles only, no text colour, translucent fills, and pictures as data URLs.
"""

from html import escape

from nbviz.formatting import shortened

MUTED = "opacity:.7"
MONO = "font-family:Menlo,Consolas,'DejaVu Sans Mono',monospace;font-size:12px"
BORDER = "1px solid rgba(128,140,160,0.35)"
FONT = (
    "font-family:system-ui,sans-serif;font-size:12px;line-height:1.5;text-align:left;"
    "overflow-wrap:normal"
)
UNTHEMED = "background:none;padding:0"
"""Undoes what Jupyter does to `code` and `pre`."""

_PILL = "padding:1px 8px;border-radius:9px;background-color:"
LONG_TEXT = 24
"""Characters. Longer text in a table wraps, so that the numbers beside it stay in sight."""


def user_text(text: str) -> str:
    """A label that is not ours. MathJax leaves `code` alone."""
    return f'<code style="{UNTHEMED};font-size:12px">{escape(shortened(text))}</code>'


def wrapping_text(text: str) -> str:
    """Text that is not ours, whole, on as many lines as it needs."""
    # The sanitiser drops `overflow-wrap:anywhere`, which would break only where it must.
    breaks = "break-all" if any(len(word) > LONG_TEXT for word in text.split()) else "normal"
    style = f"{UNTHEMED};font-size:12px;white-space:pre-wrap;word-break:{breaks}"
    return f'<code style="{style}">{escape(text)}</code>'


def muted(html: str) -> str:
    return f'<span style="{MUTED}">{html}</span>'


def pill(html: str) -> str:
    return f'<span style="{_PILL}rgba(128,140,170,0.18)">{html}</span>'


def warning(html: str) -> str:
    return f'<b style="{_PILL}rgba(224,0,224,0.22)">{html}</b>'


def caution(html: str) -> str:
    return f'<span style="{_PILL}rgba(240,170,0,0.28)">{html}</span>'


def note(html: str) -> str:
    """A line of small print."""
    return html and f'<div style="font-size:11px;margin:2px 0;{MUTED}">{html}</div>'


def row(parts: list[str], gap: int = 6, align: str = "baseline") -> str:
    """Parts side by side, wrapping where there is no room."""
    style = f"display:flex;flex-wrap:wrap;align-items:{align};column-gap:{gap}px;row-gap:4px"
    return f'<div style="{style}">{" ".join(parts)}</div>'


def grid(cells: list[str], columns: int, style: str) -> str:
    """Numbers in columns. They scroll where there is no room, and never break."""
    style += f";display:inline-grid;grid-template-columns:{'auto ' * columns};{MONO}"
    style += ";white-space:nowrap;max-width:100%;overflow:auto"
    # Inline, to be only as wide as its numbers; in a block, to have its line to itself.
    return f'<div style="max-width:100%"><div style="{style}">{"".join(cells)}</div></div>'


def axis_labels(labels: list[str], width: int) -> str:
    """Labels spread along the bottom of a picture."""
    style = f"display:flex;flex-wrap:wrap;column-gap:8px;width:{width}px;max-width:100%"
    first, middle, last = labels
    # The last stays at the right end when it wraps.
    spans = f'<span style="flex-grow:1">{first}</span><span>{middle}</span>'
    spans += f'<span style="flex-grow:1;text-align:right">{last}</span>'
    return f'<div style="{style};font-size:11px;{MUTED}">{spans}</div>'


def details(title: str, body: str, *, is_open: bool = False) -> str:
    return (
        f'<details{" open" if is_open else ""} style="margin-top:4px">'
        f'<summary style="cursor:pointer">{title}</summary>{body}</details>'
    )


def frame(body: str, plain: str) -> str:
    """The border around a whole output, which in plain text is `plain`."""
    style = f"display:inline-block;box-sizing:border-box;max-width:100%;{FONT};border:{BORDER}"
    style += ";border-radius:8px;padding:10px 14px"
    return or_plain(f'<div class="nbviz-tensor" style="{style}">{body}</div>', plain)


def or_plain(html: str, plain: str) -> str:
    """`html`, or `plain` after nbconvert's sanitiser, which turns images and scripts into text.

    It also drops every style. Then the classes, one for each of its templates, hide the first part.
    """
    shown = "display:block;visibility:inherit"
    return (
        f'<div class="jp-FileSize-hidden collapse" style="{shown}">{html}</div>'
        f'<pre style="display:none">{escape(plain)}</pre>'
    )


def narrowing(height: int | None) -> str:
    """The style of a picture that fits its room, at this height or else in proportion."""
    return f"max-width:100%;height:{'auto' if height is None else f'{height}px'}"


def svg_image(body: str, width: int, height: int, alt: str, style: str) -> str:
    """An SVG picture. `body` quotes with `'`, and holds none of the user's text."""
    svg = f"<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}'>{body}</svg>"
    url = svg.replace("#", "%23").replace("<", "%3C").replace(">", "%3E")
    return (
        f'<img alt="{alt}" width="{width}" height="{height}" '
        f'style="display:block;margin:0;{style}" src="data:image/svg+xml,{url}">'
    )
