"""A report in a browser."""

import csv
from pathlib import Path

MARKUP = "</script><img src=x onerror=alert(1)><b>{{7*7}}$x^$"
URL = f"https://example.org/{'archive/' * 20}"
MINISTRY = "Federal Ministry for Economic Affairs and Climate Action, Directorate"
GROUPS = [MARKUP, "北京市", "서울특별시", "नई दिल्ली", f"{MINISTRY} North", f"{MINISTRY} South"]


class Visit:
    def __init__(self, page):
        self.page, self.problems = page, []
        self._listeners = dict.fromkeys(
            ["console", "pageerror", "dialog"], lambda found: self.problems.append(found)
        )
        self._listeners["request"] = lambda request: (
            request.url.startswith(("file:", "data:", "blob:")) or self.problems.append(request.url)
        )

    def __enter__(self):
        for event, listener in self._listeners.items():
            self.page.on(event, listener)
        return self

    def __exit__(self, *_):
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)
        assert self.problems == []

    def __call__(self, path, view="", width=1280, **media):
        self.page.goto("about:blank")
        self.page.set_viewport_size({"width": width, "height": 900})
        self.page.emulate_media(**{"color_scheme": "light"} | media)
        self.page.goto(f"{path.as_uri()}#{view}")
        return self.page

    def chart(self, selector):
        """The first panel of a figure, once it is drawn."""
        panel = self.page.locator(f"{selector} .panel").first
        panel.scroll_into_view_if_needed()
        panel.locator("svg .role-mark").first.wait_for(state="attached")
        return panel

    def saved(self, selector):
        with self.page.expect_download() as started:
            self.page.locator(selector).first.click()
        return Path(started.value.path()).read_text(encoding="utf-8-sig")

    def table(self, figure):
        return list(csv.DictReader(self.saved(f"{figure} button:text('CSV')").splitlines()))
