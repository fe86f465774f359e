"""The `nbviz` command. Each function imports what it needs, so that `--help` answers at once."""

from __future__ import annotations

import atexit
import gc
import io
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from nbviz import __version__
from nbviz.errors import NbvizError
from nbviz.progress import progress
from nbviz.render.saving import PAGE_SUFFIXES, PICTURE_SUFFIXES, checked_path, write_atomically

if TYPE_CHECKING:
    from nbviz.analysis.diff import Diff
    from nbviz.ir import Program

_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_SUFFIXES = (*PAGE_SUFFIXES, *PICTURE_SUFFIXES)


class _Target(NamedTuple):
    path: Path
    write_page: Callable[[str], None]


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> None:
        atexit.register(gc.freeze)  # Or Python would free a large graph piece by piece.
        try:
            super().invoke(ctx)
        except NbvizError as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from error


class _Main(_Command):
    """A `click.Group` cannot take files in the place of a subcommand's name."""

    def main(self, args: Sequence[str] | None = None, *_: Any, **options: Any) -> Any:
        options.pop("prog_name", None)
        words = sys.argv[1:] if args is None else args
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            if words and words[0] == "diff":
                return diff.main(words[1:], "nbviz diff", **options)
            return super().main(args, "nbviz", **options)
        except OSError as error:  # click itself ends quietly where a pipe was closed.
            subject = error.filename or "cannot write the output"
            click.ClickException(f"{subject}: {error.strerror}").show()
            with suppress(OSError):
                sys.stdout.close()  # Or Python would try again as it exits.
            sys.exit(1)


def _drawing_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--title", help="The page's title."),
        click.option(
            "--values/--no-values", default=True, help="Include weights' statistics and pictures."
        ),
        click.option(
            "--depth", type=click.IntRange(min=0), metavar="N", help="Open N levels of groups."
        ),
        click.option(
            "--color-by",
            type=click.Choice(["kind", "parameters", "flops", "memory"]),
            default="kind",
            help="What the boxes' colours show.",
        ),
        click.option(
            "--card-budget",
            type=click.IntRange(min=0),
            metavar="BYTES",
            help="Room for tensor cards in a full-window page.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command(
    cls=_Main,
    no_args_is_help=True,
    context_settings=_SETTINGS,
    epilog="To compare two models: nbviz diff BEFORE AFTER",
)
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option(
    "-o", "--output", metavar="FILE", help=".html, .svg, .png, .pdf or .dot. [default: NAME.html]"
)
@click.option("--report", is_flag=True, help="Write a report, even of one model.")
@click.option("--text", is_flag=True, help="Print the text form, and write no file.")
@click.option("--details", is_flag=True, help="Print the text form with details.")
@click.option("--trace", is_flag=True, help="Draw the data flow of a Hugging Face folder.")
@click.option("--example", is_flag=True, help="Use a small built-in transformer, not a FILE.")
@_drawing_options
@click.version_option(__version__, prog_name="nbviz")
def main(
    files: tuple[str, ...],
    output: str | None,
    report: bool,
    text: bool,
    details: bool,
    trace: bool,
    example: bool,
    **drawing: Any,
) -> None:
    """Draw FILE, a model, a checkpoint or a folder of one, as an offline page or a picture.

    One model fills its page. Several, or .npy and .npz files, make a report.
    """
    from nbviz.render.default_page import DefaultPage
    from nbviz.render.sources import is_tensor_file

    if example == bool(files):
        raise click.UsageError("give either FILE or --example")
    sources: list[Path | Program] = [_example()] if example else [Path(file) for file in files]
    if trace:
        _refuse("--trace", "example")
        sources = [_traced(file) for file in files]
    if text or details:
        _refuse("the text form", "output", "report", "title", "depth", "color_by", "card_budget")
        for source in sources:
            click.echo(_text_form(source, details, values=drawing["values"]))
        return
    if output is None:
        page = DefaultPage(files)
        target = _Target(page.path, page.write)
    else:
        target = _named(output)
    if report or len(files) > 1 or any(is_tensor_file(Path(file)) for file in files):
        _write_report(sources, target, drawing)
    else:
        name = files[0] if files else "example"
        with progress(2) as begin:
            begin(f"Reading {name}")
            program = _load(sources[0], drawing["values"])
            begin(f"Drawing {name}")
            _write_graph(program, target, drawing)
    click.echo(target.path)


@click.command(cls=_Command, no_args_is_help=True, context_settings=_SETTINGS)
@click.argument("before")
@click.argument("after")
@click.option("-o", "--output", metavar="FILE", help=".html, .svg, .png, .pdf or .dot.")
@click.option("--report", is_flag=True, help="Write a report, with a table of the changes.")
@_drawing_options
def diff(before: str, after: str, output: str | None, report: bool, **drawing: Any) -> None:
    """Compare two models. Without -o, print what changed."""
    from nbviz.analysis.diff import diff as compare
    from nbviz.render.static_view import printable

    if output is None:
        _refuse("the text form", "report", "title", "depth", "color_by", "card_budget")
    target = None if output is None else _named(output)
    with progress(4) as begin:
        programs = []
        for file in (before, after):
            begin(f"Reading {file}")
            programs.append(_load(file, drawing["values"]))
        begin("Comparing")
        found = compare(*programs)
        begin("Drawing")
        if target and report:
            _write_report([found], target, drawing)
        elif target:
            _write_graph(found, target, drawing)
    if target:
        click.echo(target.path)
    else:
        click.echo("\n".join(map(printable, found.to_string().split("\n"))))


def _load(source: object, values: bool) -> Program:
    from nbviz.formats.loading import load, redacted

    return load(source) if values else redacted(load(source))


def _traced(file: str) -> Program:
    """As `nbviz.show` does, it draws what ran before a failure."""
    from nbviz.formats.opening import holds_weights_only
    from nbviz.formats.trace_error import TraceError
    from nbviz.hosts.trace import trace

    if not holds_weights_only(Path(file)):
        raise NbvizError(f"--trace is for Hugging Face folders, and {file} has a graph of its own")
    try:
        return trace(file)
    except TraceError as error:
        click.echo(f"The trace stopped early: {' '.join(str(error).splitlines())}", err=True)
        return error.program


def _refuse(what: str, *names: str) -> None:
    """An option that would do nothing is a mistake."""
    context = click.get_current_context()
    for name in names:
        if context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            raise NbvizError(f"--{name.replace('_', '-')} does not apply to {what}")


def _example() -> Program:
    from nbviz.example import example_program

    return example_program()


def _named(output: str) -> _Target:
    path = checked_path(output, _SUFFIXES)
    return _Target(path, partial(write_atomically, path))


def _text_form(source: Path | Program, details: bool, *, values: bool) -> str:
    from nbviz.formats.opening import holds_weights_only
    from nbviz.render.tensor import tensor

    if isinstance(source, Path) and holds_weights_only(source):
        if not values:
            raise NbvizError("--no-values does not apply to the text form of tensors")
        return repr(tensor(source))
    return _load(source, values).to_string(False, details)


def _write_report(items: Sequence[object], target: _Target, drawing: dict[str, Any]) -> None:
    from nbviz.render.report.page import report_html

    _refuse("a report", "depth", "color_by", "card_budget")
    path = target.path
    if path.suffix.lower() not in PAGE_SUFFIXES:
        raise NbvizError(f"{path}: a picture shows one model, and a report must end in .html")
    target.write_page(report_html(items, drawing["title"], drawing["values"]))


def _write_graph(source: Program | Diff, target: _Target, drawing: dict[str, Any]) -> None:
    from nbviz.render.export import write_picture
    from nbviz.render.markup import page_html
    from nbviz.render.sources import Graph

    graph, depth = Graph(source, drawing["title"], drawing["color_by"]), drawing["depth"]
    if target.path.suffix.lower() in PAGE_SUFFIXES:
        target.write_page(page_html(*graph.arrange(depth), drawing["card_budget"]))
    else:
        write_picture(graph, target.path, depth)
