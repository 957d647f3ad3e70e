"""A real browser. Each module gives its own `server`, whose full token, if it has one, is `owner`."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, server):
    """A tab with the full token. It must raise no error, and ask no other host for anything."""
    with browser.new_context(base_url=server.url) as context:
        page, faults = context.new_page(), []
        page.add_init_script("sessionStorage['tilebook-token'] ??= 'owner'")
        page.on("pageerror", faults.append)
        page.on("request", lambda each: re.match(f"data:|(blob:)?{server.url}", each.url) or faults.append(each.url))
        yield page
        assert not faults
