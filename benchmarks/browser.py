"""The browser's side of timing a drawing."""

import gc
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

READY = '.nbviz[data-state="ready"]'
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--enable-unsafe-swiftshader",
]
# Playwright's own waiting polls too rarely for times this short, and needs `eval`.
WATCH = """(() => {
  const roots = () => [document, ...[...document.querySelectorAll("div")]
    .flatMap((div) => div.shadowRoot ?? [])];
  const look = () => roots().some((root) => root.querySelector(%r))
    ? requestAnimationFrame(() => requestAnimationFrame(() => console.log("drawn")))
    : setTimeout(look, 4);
  look();
})()"""


@contextmanager
def quiet_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.wait_for_timeout(1500)  # A browser goes on starting up after it answers.
        gc.collect()  # Or whichever tool runs would pay for the objects that importing made.
        yield page


def wait_until_drawn(page, address, selector, seconds):
    """Open a page, and return two frames after it has an element that matches."""
    page.add_init_script(WATCH % selector)
    with page.expect_console_message(lambda line: line.text == "drawn", timeout=seconds * 1000):
        page.goto(address, wait_until="commit")
