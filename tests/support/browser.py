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


def sign_in(page, keyed, key, place=""):
    page.goto(f"{keyed.url}/#{place}")
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Open the console").click()


def press(within, name):
    within.get_by_role("button", name=name, exact=True).first.click()


def follow(within, name):
    within.get_by_role("link", name=name, exact=True).first.click()
