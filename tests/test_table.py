"""The one table: its rows, its text, and its HTML in a browser."""

import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbviz
from nbviz.table import Column, Table
from nbviz.units import format_amount

COLUMNS = [Column("name"), Column("size", sums=True)]


def sized(sizes, **options):
    rows = [{"name": name, "size": size} for name, size in sizes]
    return Table(rows, COLUMNS, tree="name", **options)


def experts(layers, count, **options):
    names = (
        f"model.layers.{layer}.{part}"
        for layer in range(layers)
        for part in ("norm", *(f"experts.{n}.{w}" for n in range(count) for w in ("up", "down")))
    )
    return sized([*((name, 1) for name in names), ("head", 1)], **options)


def test_text_has_aligned_columns_in_their_units():
    rows = [{"op": "a", "error": 0.091, "bytes": 2048}, {"op": "long", "error": None, "bytes": 1}]
    columns = [Column("op"), Column("error", unit="share"), Column("bytes", "size", "bytes")]
    assert repr(Table(rows, columns, title="Errors", note="2 ops")).splitlines() == [
        "Errors: 2 ops",
        "op    error   size",
        "a      9.1%  2 KiB",
        "long           1 B",
    ]


@pytest.mark.parametrize(
    ("number", "unit", "text"),
    [
        (2.5e9, "flops", "2.5G"),
        (2.5e9, "count", "2.5B"),
        (999_999, "count", "1M"),
        (0.0019, "seconds", "1.9 ms"),
        (19.04, "dB", "19.0 dB"),
        (1234567, "number", "1,234,567"),
        (1, "share", "100%"),
        (0.99996, "share", "99.9%"),
        (1.2e-7, "share", "1.20e-7"),
        (0, "bytes", "0 B"),
        (math.nan, "share", "NaN"),
    ],
)
def test_units(number, unit, text):
    assert format_amount(number, unit) == text


def test_a_tree_sums_its_groups_and_joins_lone_levels():
    table = sized([("a.b.x", 1), ("a.b.y", 2), ("c", 4), ("a.b", 8), ("c", 16)])
    assert [line.split() for line in table.text().splitlines()[1:]] == [
        ["a.b", "11"],
        ["x", "1"],
        ["y", "2"],
        ["c", "4"],
        ["c", "16"],
    ]


@given(
    st.lists(st.tuples(st.text("ab0.", max_size=6).map("n{}".format), st.integers(0, 9))),
    st.integers(1, 20),
)
def test_however_it_is_cut_the_top_lines_add_up_to_the_total(sizes, limit):
    lines = sized(sizes).text(limit).splitlines()[1:]
    top = [int(line.split()[-1]) for line in lines if not line.startswith(" ")]
    assert sum(top) == sum(size for _, size in sizes)


def test_a_thousand_experts_show_the_whole_structure_and_what_is_notable():
    table = experts(6, 1000, is_notable=lambda row: row["name"].endswith("5.experts.777.up"))
    lines = [" ".join(line.split()) for line in table.text(200).splitlines()]
    assert len(lines) < 400
    assert {"head 1", "model.layers 12,006", "… 984 more 1,968", "777 2", "up 1"} <= set(lines)


def test_rows_keep_their_order_and_all_reach_pandas():
    pytest.importorskip("pandas")
    rows = [{"n": n, "square": n * n} for n in range(2000)]
    table = nbviz.Table(rows, sort="square")
    assert repr(table).splitlines()[1].split() == ["1,999", "3,996,001"]
    assert table.to_pandas().to_dict("records") == table.rows == rows
    assert list(Table([], COLUMNS).to_pandas()) == ["name", "size"]


def names(page):
    return page.locator("tbody td:first-child").all_inner_texts()


def test_a_click_sorts_within_groups_and_folds(page):
    hostile = "<img src=x>$a$"
    table = sized([("b.2", 10), ("b.10", math.nan), ("b.1", 9), (hostile, None), ("a", 1e3)])
    page.set_content(table._repr_html_() * 2)
    page.evaluate("document.querySelector('table').remove()")
    first = ["b", "2", "10", "1", hostile, "a"]
    assert names(page) == first
    for expected in (
        ["b", "10", "2", "1", "a", hostile],
        ["a", "b", "1", "2", "10", hostile],
        first,
    ):
        page.get_by_role("button", name="size").click()
        assert names(page) == expected
    page.get_by_role("button", name="name").click()
    assert names(page) == [hostile, "a", "b", "1", "2", "10"]
    page.get_by_role("button", name="Rows of b").press("Enter")
    assert names(page) == [hostile, "a", "b"]


def test_a_long_tree_starts_folded_and_is_whole_without_scripts(page, browser):
    html = experts(12, 2)._repr_html_()
    page.set_content(html)
    assert {"head", "norm", "11"} <= set(names(page)) and len(names(page)) < 30
    with browser.new_context(java_script_enabled=False) as context:
        still = context.new_page()
        still.set_content(re.sub("<style>.*</style>", "", html, flags=re.S))
        assert names(still).count("up") == 24
