"""Use the explorer as a user does, and hold what it says against the array."""

import re

import numpy as np
from playwright.sync_api import expect


class Explorer:
    def __init__(self, within, values="exact"):
        within.get_by_role("button", name="Explore", exact=True).first.click()
        self.page = getattr(within, "page", within)
        self.element = self.page.locator(".nbviz-explorer")
        self.plot, self.tip = self.element.locator(".plot"), self.element.locator(".tip")
        self.wait_for(values)

    def wait_for(self, values):
        expect(self.element).to_have_attribute("data-values", values)
        self.settle()

    def settle(self):
        expect(self.plot).to_have_attribute("aria-busy", "false")

    def button(self, name):
        self.element.get_by_role("button", name=name, exact=True).click()
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def go(self, index):
        field = self.element.get_by_label("Index", exact=True)
        field.fill(str(list(index)))
        field.press("Enter")
        self.settle()

    def hover(self, down, across):
        """At these shares of the picture's height and width."""
        box = self.plot.bounding_box()
        self.plot.hover(position={"x": across * box["width"], "y": down * box["height"]})

    def told(self):
        """The value's text, and the index."""
        place = re.search(r"\[([\d:, ]+)\]$", self.tip.text_content())[1].split(", ")
        parts = (slice(*map(int, at.split(":"))) if ":" in at else int(at) for at in place)
        return self.tip.locator("b").text_content().replace("−", "-"), tuple(parts)

    def check(self, array):
        """The value must be the array's, or say that it is pooled and be the largest there."""
        text, index = self.told()
        values = np.asarray(array[index])
        assert text.startswith("pooled: ") == (values.size > 1)
        told = text.removeprefix("pooled: ")
        told = told == "True" if array.dtype == bool else array.dtype.type(told)
        np.testing.assert_array_equal(told, values.flat[np.abs(values).argmax()])
        return index

    def close(self):
        self.page.keyboard.press("Escape")
        expect(self.element).to_have_count(0)
