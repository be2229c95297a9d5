import os
import shutil

import pytest


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path and not os.environ.get("CI"):
        pytest.skip("no Chromium on PATH, and CHROMIUM is not set")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=quiet) as browser:
        yield browser


@pytest.fixture
def visit(chromium):
    """Opens files in Chromium, and checks at the end that they logged no error and asked for nothing else."""
    with chromium.new_page() as page:
        errors, requests, visited = [], set(), set()
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: request.url.startswith("data:") or requests.add(request.url))

        def visit(file, address=""):
            visited.add(file.as_uri())
            page.goto(file.as_uri() + address)
            return page

        yield visit
    assert not errors and requests == visited
