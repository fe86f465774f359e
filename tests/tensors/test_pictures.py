"""What a card's picture says of batches, masks and integers."""

import io
import re
from urllib.parse import unquote

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from nbviz.tensors import card_html, summarize
from nbviz.tensors.cards import colors
from nbviz.tensors.layout import choose_layout
from tests.tensors.test_card import html_of, noise, text_of


def captions(html):
    return re.findall(r"<text [^>]*>([^<]*)</text>", unquote(html))


@pytest.mark.parametrize("order", ["nchw", "nhwc"])
@pytest.mark.parametrize(("count", "channels"), [(6, 3), (8, 3), (32, 3), (32, 1), (64, 4)])
def test_a_batch_has_a_facet_for_each_image(order, count, channels):
    batch = np.ones((count, channels, 32, 32)) * np.arange(count, 2 * count)[:, None, None, None]
    batch = np.einsum(f"nchw->{order}", batch)
    summary = summarize(batch)
    cells = summary.overview.cells
    assert [set(facet.flat) for facet in cells] == [{count + at} for at in range(count)]
    for html in (html_of(batch), card_html(summary, compact=True)):
        assert captions(html) == list(map(str, range(count)))


def test_pooled_facets_are_labelled_by_what_they_hold():
    assert captions(html_of(noise(130, 3, 16, 16)))[:2] == ["0–2", "3–5"]
    assert captions(html_of(noise(3, 12, 16, 16)))[3:5] == ["0,9–11", "1,0–2"]


@given(st.lists(st.integers(2, 40), min_size=2, max_size=3))
def test_no_facet_holds_parts_of_two_samples(dims):
    layout = choose_layout((*dims, 20, 20), 4096)
    step, per_sample = layout.steps[0], layout.sizes[0] // dims[0]
    assert per_sample % step == 0 or step % per_sample == 0


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("image", [1, 21])
def test_one_bad_pixel_in_a_batch_of_images_is_ringed(page, value, image):
    batch = np.zeros((32, 3, 224, 224), np.float32)
    batch[image, 2, 100, 60] = value
    page.set_content(html_of(batch, images=True))
    shot = np.asarray(Image.open(io.BytesIO(page.get_by_alt_text("images").screenshot())))
    ring = np.argwhere((shot[..., :3] == tuple(colors.PALETTE[colors.NAN][:3])).all(-1))
    row, column = divmod(image % 16, 4)
    assert len(ring) > 30
    assert ring.mean(0) == pytest.approx([116 * row + 50, 116 * column + 30], abs=2)
    assert ("from [16]" in page.inner_text("body")) == (image == 21)


@pytest.mark.parametrize("shape", [(64, 64), (1000, 1000), (4, 64, 64)])
def test_a_mask_of_zero_and_minus_infinity_has_a_legend_and_no_bar(shape):
    mask = np.triu(np.full(shape, -np.inf), 1)
    for html in (html_of(mask), card_html(summarize(mask), compact=True)):
        assert "linear-gradient" not in html
        assert re.findall(r"</span>&nbsp;([^<]*)", html) == ["0", "−inf"]


def test_integers_are_shown_as_integers():
    ids = np.arange(1600).reshape(40, 40) % 14
    unlike = np.stack([ids, 1000 * ids])
    for x in (ids, -ids, ids - 3, unlike, np.full((300, 300), 13)):
        for html in (html_of(x), card_html(summarize(x), compact=True)):
            assert not re.search(r"\b1[03]\.0\b", f"{text_of(html)} {captions(html)}")
    assert captions(html_of(unlike))[1] == "0…13"
