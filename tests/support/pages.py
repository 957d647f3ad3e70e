"""What the browser tests do to a page."""

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    cut = "[...document.querySelectorAll('html, .card, .stack')].some((each) => each.scrollWidth > each.clientWidth)"
    assert not page.evaluate(cut), page.url
