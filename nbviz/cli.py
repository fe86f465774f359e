"""The `nbviz` command."""

from __future__ import annotations

from pathlib import Path

import click

from nbviz import __version__
from nbviz.display import markup
from nbviz.display.saving import page_path, write_atomically
from nbviz.errors import NbvizError
from nbviz.example import example_program
from nbviz.readers import load
from nbviz.scene import Scene, View


@click.command(no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("model", required=False)
@click.option("-o", "--output", metavar="FILE", help="The page to write. [default: NAME.html]")
@click.option("--example", is_flag=True, help="Draw a small built-in transformer, not a MODEL.")
@click.option("--title", help="The page's title. [default: the model's name]")
@click.option(
    "--values/--no-values", default=True, help="Include weights' statistics and pictures."
)
@click.option(
    "--card-budget",
    type=click.IntRange(min=0),
    metavar="BYTES",
    help=f"Room for tensor cards. [default: {markup.PAGE_CARD_BUDGET}]",
)
@click.version_option(__version__, prog_name="nbviz")
def main(
    model: str | None,
    output: str | None,
    example: bool,
    title: str | None,
    values: bool,
    card_budget: int | None,
) -> None:
    """Draw MODEL, a Paddle or ONNX file or its folder, as one offline HTML page."""
    if example == (model is not None):
        raise click.UsageError("give either MODEL or --example")
    try:
        target = page_path(output) if output is not None else _default_output(model or "example")
        scene = Scene(example_program() if example else load(model), title=title, values=values)
        write_atomically(target, markup.page_html(scene, View.first(scene), card_budget))
    except NbvizError as error:
        raise click.ClickException(" ".join(str(error).splitlines())) from error
    click.echo(target)


def _default_output(model: str) -> Path:
    """Only a page of ours is replaced without being asked for by name."""
    target = Path(f"{Path(model).expanduser().absolute().stem}.html")
    if target.is_file() and not target.read_bytes().startswith(markup.PAGE_START.encode()):
        raise NbvizError(f"{target} exists and was not written by nbviz; name the page with -o")
    return target
