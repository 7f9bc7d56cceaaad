"""Chromium, from PATH."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.services import require


@contextmanager
def chromium():
    require("chromium", "the tests of the console drive it")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--no-proxy-server"]
        )
        yield browser
        browser.close()
