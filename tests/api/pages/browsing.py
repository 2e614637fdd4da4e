"""A browser tab that notes every console error."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PATIENCE_MS = 90_000
PHONE = {"width": 375, "height": 720}
AXE = Axe().axe_script
FINDINGS = "async options => (await axe.run(options)).violations.map(each => [each.id, each.nodes[0].html])"
LOOKS = ["color-contrast", "link-in-text-block", "scrollable-region-focusable", "button-name", "link-name"]
"""The rules whose verdict can change with the colours and the width."""


class Tab:
    def __init__(self, page, url):
        self.page = page
        self.url = url
        self.errors = []
        self.tolerated = []
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("console", lambda message: message.type == "error" and self._note(message.text))
        self.page.on("pageerror", lambda error: self._note(str(error)))

    def _note(self, text):
        if not any(words in text for words in self.tolerated):
            self.errors.append(text)

    def tolerate(self, *words):
        """Chromium itself logs each request that fails, which some tests bring about."""
        self.tolerated += words

    def settle(self):
        """Wait until no form is being sent, and the page has its scripts and styles. A busy form ignores a click."""
        expect(self.page.locator("form[aria-busy]")).to_have_count(0)
        self.page.wait_for_load_state()

    def go(self, path):
        self.settle()
        self.page.goto(self.url + path)
        return self.page

    def open(self, job, rest=""):
        return self.go(f"/jobs/{job['id']}{rest}")

    def click(self, name, within=None):
        self.settle()
        button = (within or self.page).get_by_role("button", name=name, exact=True)
        # A new request takes no click for a moment, and Playwright would scroll the page as it tried again.
        expect(button).to_have_css("pointer-events", "auto")
        button.click()

    def menu(self, name):
        self.settle()
        self.page.locator(".menu > summary", has_text=name).first.click()

    def shows(self, status):
        expect(self.page.locator("#status")).to_have_text(status)

    def task(self, text):
        """The row of a task, opened."""
        row = self.page.locator("details.task", has=self.page.locator("summary b", has_text=text))
        row.wait_for()
        self.settle()
        row.locator("> summary").click()
        return row

    def accessible(self):
        """No axe finding in light or dark, and nothing wider than a phone."""
        self.settle()
        size = self.page.viewport_size
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE)
        for scheme, viewport, rules in (("light", size, {}), ("dark", PHONE, {"runOnly": LOOKS})):
            self.page.emulate_media(color_scheme=scheme)
            self.page.set_viewport_size(viewport)
            assert self.page.evaluate(FINDINGS, {"resultTypes": ["violations"], **rules}) == []
            assert self.page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
        self.page.emulate_media(color_scheme="light")
        self.page.set_viewport_size(size)
