import math
import re
from html import unescape
from urllib.parse import unquote

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from nbviz import NbvizError
from nbviz.render.tensor import tensor
from nbviz.tensors import card_html, summarize
from nbviz.tensors.cards import colors


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def html_of(x, **options):
    return tensor(x, **options)._repr_html_()


def without_explorer(html):
    return re.sub('<script>.*?</script>|data-tensor="[^"]*"', "", html)


def text_of(html):
    return " ".join(unescape(re.sub("<[^>]*>", " ", without_explorer(html))).split())


def places(picture, color):
    return np.argwhere((picture == tuple(colors.PALETTE[color])).all(-1)).tolist()


@pytest.mark.parametrize(
    ("value", "color"),
    [
        (np.nan, colors.NAN),
        (np.inf, colors.POSINF),
        (-np.inf, colors.NEGINF),
        (1e4, colors.OVER),
        (-1e4, colors.UNDER),
    ],
)
def test_one_bad_value_in_sixteen_million_is_visible(pixels, value, color):
    x = noise(64, 4096).repeat(64, 0)
    x[2048, 1024] = value
    html = html_of(x)
    picture = pixels(html)
    assert places(picture, color) == [[len(picture) // 2, len(picture) // 4]]
    assert unquote(html).count("<circle") == 1
    assert np.median(picture[..., 3]) > 100, "the rest is washed out"
    assert ("magnitude, at [2048, 1024]" in html) == math.isfinite(value)
    assert "at [2048, 1024]" in html


@pytest.mark.parametrize(("usual", "odd"), [(1.0, 0.0), (0.0, 1.0), (100.0, -1.0), (False, True)])
def test_an_outlier_need_not_be_large(pixels, usual, odd):
    x = np.full((1024, 1024), usual)
    x[512, 512] = odd
    html = html_of(x)
    picture = pixels(html)
    assert np.argwhere((picture != picture[0, 0]).any(-1)).tolist() == [[64, 64]]
    assert unquote(html).count("<circle") == 1


@settings(max_examples=60)
@given(st.lists(st.sampled_from([1, 2, 3, 7, 20, 130, 700]), min_size=1, max_size=7), st.data())
def test_no_shape_hides_a_nan(pixels, shape, data):
    while math.prod(shape) > 2e6:
        shape.pop()
    x = noise(*shape)
    index = [data.draw(st.integers(0, dim - 1)) for dim in shape]
    x[tuple(index)] = np.nan
    for html in (html_of(x), card_html(summarize(x), compact=True)):
        assert f"1 NaN at {index}" in html
        if "heat map" in html:
            assert len(places(pixels(html), colors.NAN)) == 1
        else:
            assert ">NaN</span>" in html


@pytest.mark.parametrize("value", [4.5, -4.5])
def test_the_largest_magnitude_is_ringed(value):
    x = np.linspace(-4, 4, 200).reshape(10, 20)
    x[7, 3] = value
    html = unquote(html_of(x))
    x_and_y = re.search(r"<ellipse cx='([\d.]+)' cy='([\d.]+)'", html).groups()
    assert [float(pixels) / 16 for pixels in x_and_y] == [3.5, 7.5]
    assert "largest magnitude, at [7, 3]" in html
    assert re.findall("border-radius:6px[^>]*>([^<]*)", html_of(x[6:8, :5])) == [
        f"{value:.3f}".replace("-", "−")
    ]
    assert "Ringed" not in html_of(np.ones((20, 20)))


@pytest.mark.parametrize("shape", [(2, 2), (2, 30), (2, 30, 30), (2,)])
def test_labels_are_drawn_as_text(page, shape):
    page.set_content(html_of(noise(*shape), labels={0: ["<i>&amp;%23", "'\"#层"]}))
    pictures = page.get_by_alt_text("heat map")
    read = """async image => new DOMParser().parseFromString(
        await (await fetch(image.src)).text(), "image/svg+xml").documentElement.textContent"""
    shown = pictures.evaluate(read) if pictures.count() else page.inner_text(".nbviz-tensor")
    assert "<i>&amp;%23" in shown and "'\"#层" in shown


def test_plain_noise_has_no_outliers():
    for shape in [(64, 64), (12, 32, 32), (1000, 1000)]:
        assert "the scale" not in html_of(noise(*shape))


def test_small_tensors_are_numbers():
    html = html_of(np.array([0.5, -1.25, 3e-7], np.float32))
    assert "<img" not in html
    assert "0.5000 −1.250 3.000e-7" in text_of(html)
    assert "7.3864746" in text_of(html_of(np.float32(7.3864746)))
    assert "4611686018427387905 0" in text_of(html_of(np.array([2**62 + 1, 0])))


def test_slices_of_very_different_size_are_both_readable(pixels):
    table = text_of(html_of(np.stack([np.eye(4), 1e4 * np.eye(4)])))
    assert "0 1 0 0 0 1 0 1 0 0" in table
    assert "0 10000 0 0 0 1 0 10000 0 0" in table
    x = np.stack([np.eye(40), 1e4 * np.eye(40)])
    first, second = np.split(pixels(html_of(x)), 2)
    np.testing.assert_array_equal(first, second)
    assert "0…10000" in html_of(x)
    first, second = np.split(pixels(html_of(x, scale="shared")), 2)
    assert (first == first[0, 1]).all()


def test_scale_options(pixels):
    x = np.linspace(-1, 1, 1600).reshape(40, 40)
    x[0, 0] = 1000
    assert places(pixels(html_of(x)), colors.OVER) == [[0, 0]]
    assert places(pixels(html_of(x, scale="full")), colors.OVER) == []
    fixed = pixels(html_of(x, scale=(-0.5, 2)))
    assert len(places(fixed, colors.UNDER)) == (x < -0.5).sum()
    assert [20, 0] in places(fixed, colors.ZERO)


def test_categories(pixels):
    x = np.arange(600).reshape(20, 30) % 4 - 1
    picture = pixels(html := html_of(x))
    for value in range(-1, 3):
        color = colors.FIRST_CATEGORY + value + 1
        assert places(picture, color) == np.argwhere(x == value).tolist()
    assert "−1 0 1 2" in text_of(html)
    assert "False True both" in text_of(html_of(np.tri(500, dtype=bool)))


def test_a_masked_cell_is_not_drawn_as_a_value(pixels):
    x = np.ma.masked_greater(noise(30, 30), 2)
    assert places(pixels(html_of(x)), colors.BLANK) == np.argwhere(x.mask).tolist()


def test_names_and_facets_follow_indexing(pixels):
    x = noise(2, 20, 30, 5)
    view = tensor(x, names="batch height width channel", facets=["batch", -1])
    assert "facets: batch, channel · rows: height (20)" in text_of(view._repr_html_())
    part = view[1, :, 10:20]
    assert "facets: channel · rows: height (20) · columns: width (10)" in text_of(
        part._repr_html_()
    )
    assert part.summary.max == x[1, :, 10:20].max()
    np.testing.assert_array_equal(
        pixels(view[..., 0][0]._repr_html_()), pixels(html_of(x[0, ..., 0]))
    )
    assert view[x > 1].summary.shape == ((x > 1).sum(),)
    assert repr(view[0, 0, 0, 0]) == f"tensor({x[0, 0, 0, 0]:.4f})"


def test_a_view_shows_the_tensor_as_it_is_now():
    x = np.zeros(3)
    view = tensor(x)
    assert view.summary.max == 0
    x[1] = 5
    assert view.summary.max == 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"names": "a b c"}, "3 names for 2 axes"),
        ({"names": 3}, "names"),
        ({"facets": 2}, "no axis 2"),
        ({"facets": "head", "names": "a b"}, "no axis 'head'"),
        ({"scale": "log"}, "scale must be"),
        ({"scale": (1, 1)}, "scale must be"),
    ],
)
def test_bad_options_are_refused_at_once(options, cause):
    with pytest.raises(NbvizError, match=cause):
        tensor(np.ones((2, 3)), **options)


def test_names_stay_text():
    html = html_of(noise(30, 30), names=["</script><b>", "$a$ 层"])
    assert ">&lt;/script&gt;&lt;b&gt;</code>" in html
    assert ">$a$ 层</code>" in html


@pytest.mark.parametrize("order", ["nchw", "nhwc"])
def test_images(pixels, order):
    batch = np.zeros((20, 3, 8, 8), np.float32)
    batch[0, 0], batch[1, 2], batch[0, 1, 0, 0] = 1, 1, np.nan
    html = html_of(np.einsum(f"nchw->{order}", batch), images=True)
    sheet = pixels(html)
    side = sheet.shape[1] // 4
    assert sheet[side // 2, side // 2].tolist() == [255, 0, 0, 255]
    assert sheet[side // 2, side * 3 // 2].tolist() == [0, 0, 255, 255]
    assert [0, 0] in places(sheet, colors.NAN)
    assert "first 16 of 20" in html


def test_grey_and_single_images(pixels):
    assert (pixels(html_of(np.full((9, 9), 51, np.uint8), images=True))[..., :3] == 51).all()
    assert "first 16 of 32" in html_of(noise(32, 1, 28, 28), images=True)
    assert "first" not in html_of(noise(300, 500, 3), images=True)
    with pytest.raises(NbvizError, match="no images"):
        tensor(np.ones(5), images=True)


@pytest.mark.parametrize(
    "shape",
    [
        (1000,),
        (10, 10),
        (16, 2, 3),
        (128, 128),
        (16, 32, 32),
        (6,) * 4,
        (2,) * 9,
        (2,) * 16,
        (1,) * 60,
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128])
def test_cards_are_small_repeatable_and_whole_without_script(shape, dtype):
    random = torch.Generator().manual_seed(0)
    x = (torch.rand(shape, dtype=dtype, generator=random) - 0.5) * 1e-20
    x.grad = x * 3
    names = [f"{'<' * 100}{axis}" for axis in range(len(shape))]
    for options in ({}, {"names": names, "scale": "facet"}, {"images": len(shape) > 1}):
        html = html_of(x, **options)
        assert html == html_of(x, **options)
        html = without_explorer(html)
        assert len(html.encode()) <= 40_000
        assert not re.search("<(script|style|svg)", html)
    assert len(card_html(summarize(x), compact=True).encode()) < 10_000


def test_a_card_of_a_file_is_headed_by_its_name(tmp_path):
    np.save(tmp_path / "a&b.npy", np.ones(3))
    np.savez(tmp_path / "all.npz", w=np.ones(3))
    view = tensor(tmp_path / "a&b.npy")
    assert text_of(view._repr_html_()).startswith("a&b.npy float64 3")
    assert text_of(view[1:]._repr_html_()).startswith("a&b.npy[…] float64 2")
    assert text_of(tensor(tmp_path / "all.npz")["w"]._repr_html_()).startswith("all.npz['w'] ")


def test_a_nan_after_a_mask_is_located():
    x = np.triu(np.full((64, 64), -np.inf), 1)
    x[40, 3] = np.nan
    for html in (html_of(x), html_of(torch.tensor(x).to_sparse()), html_of({"x": x})):
        assert "1 NaN at [40, 3] 2,016 −inf, first at [0, 1]" in text_of(html)
    x[0, 0] = np.nan
    assert "2 NaN, first at [0, 0] 2,016 −inf 0" in text_of(html_of(x))


CUT_OFF = """() => [...document.querySelectorAll("section, section div, section svg")]
    .filter(box => box.checkVisibility() && (box instanceof SVGElement
        ? [...box.querySelectorAll("text")].some(text =>
            text.getBoundingClientRect().right > box.getBoundingClientRect().right + 0.5)
        : box.scrollWidth > box.clientWidth + 1))
    .map(box => box.textContent)"""


@pytest.mark.parametrize("compact", [False, True])
def test_no_number_is_cut_off(page, compact):
    cards = []
    for shape in [(3,), (12,), (2, 4), (2, 2, 4), (8, 10), (1000,), (50, 50), (12, 20, 20)]:
        steps = np.arange(math.prod(shape)).reshape(shape)
        unlike = (100.0 ** (np.arange(shape[0]) % 9) * (1 + steps.T * 1e-12)).T
        for x in (2**62 + steps, -(2**62) - steps, -1e-200 * (1 + steps * 1e-15), unlike, -unlike):
            html = card_html(summarize(x), compact=compact)
            # Pictures are unpacked, so that their captions can be measured.
            cards.append(
                re.sub(
                    '<img [^>]*?src="data:image/svg.xml,([^"]*)">', lambda m: unquote(m[1]), html
                )
            )
    width = 296 if compact else 900
    page.set_content("".join(f'<section style="width:{width}px">{c}</section>' for c in cards))
    assert page.evaluate(CUT_OFF) == []
    assert "4.6116860184273879e18" in page.locator("section").first.inner_text()


@pytest.mark.parametrize("fill", [np.finfo(np.float32).min, -1e9, -1e4, np.finfo(np.float32).max])
@pytest.mark.parametrize("size", [16, 64, 1024])
def test_a_mask_washes_out_nothing(pixels, fill, size):
    scores, masked = noise(size, size), ~np.tri(size, dtype=bool)
    x = scores + masked * np.float32(fill) if fill < 0 else np.where(masked, fill, scores)
    picture = pixels(html_of(x))
    upper = ~np.tri(len(picture), dtype=bool)
    assert (picture[upper] == tuple(colors.PALETTE[colors.UNDER + bool(fill > 0)])).all()
    assert np.median(picture[upper.T][:, 3]) > 60
    histogram = summarize(x).histogram
    assert -6 < histogram.low < -1 and 1 < histogram.high < 6
    aside = histogram.below + histogram.above
    assert aside / (aside + sum(histogram.counts)) == pytest.approx(masked.mean(), abs=0.02)


def test_masks_that_add_up_and_large_values_that_are_no_mask():
    x = noise(64, 64) - 1e9 * np.tri(64).T - 1e9 * (np.arange(64) > 20)
    assert summarize(x).histogram.low > -6
    for x in (noise(64, 64) * 1e9, noise(64, 64) - 1e9, np.tri(64) * -1e9):
        assert "the scale" not in html_of(x)


@pytest.mark.parametrize("largest", [100, 1e6])
def test_no_value_is_lost_among_zeros(pixels, largest):
    x = np.zeros((512, 512))
    x[4, 4], x[100, 400], x[300, 300] = 1, largest, 1e-3
    picture = pixels(html := html_of(x))
    assert np.argwhere(picture[..., 3] == 255).tolist() == [[1, 1], [25, 100], [75, 75]]
    assert unquote(html).count("<circle") == 3


@given(st.integers(0, 10**6), st.floats(1, 40), st.floats(0, 0.99))
def test_the_quick_sign_of_one_scale_never_hides_a_faint_facet(seed, spread, zeros):
    rng = np.random.default_rng(seed)
    cells = rng.standard_t(3, (4, 16, 16)) * rng.uniform(1, spread, (4, 1, 1))
    cells[rng.random(cells.shape) < zeros] = 0
    reaches = [scale.reach for scale in colors.choose_scales(cells, "facet") if scale.reach]
    is_unlike = reaches and max(reaches) > 16 * min(reaches)
    assert len(colors.choose_scales(cells, "auto")) == (4 if is_unlike else 1)
