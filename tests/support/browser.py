"""Reading pages in a real Chromium, on a laptop's screen or a phone's."""

import base64
import re

from support.waiting import wait_for

LAPTOP, PHONE = 1100, 390

# Each fault is a sentence, so that a failure says what is wrong and where.
_LAYOUT_FAULTS = r"""
const faults = [];
if (document.documentElement.scrollWidth > arguments[0]) {
    faults.push(`the page is ${document.documentElement.scrollWidth} px wide`);
}
const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (texts.nextNode()) {
    const text = texts.currentNode, parent = text.parentElement;
    if (!text.data.trim() || !parent.checkVisibility()) continue;
    const scale = parent.getScreenCTM ? parent.getScreenCTM() : {a: 1, b: 0};
    const size = parseFloat(getComputedStyle(parent).fontSize) * Math.hypot(scale.a, scale.b);
    if (size < 11) faults.push(`"${text.data}" is ${size} px high`);
    for (const number of text.data.matchAll(/\d+(\.\d+)+x?/g)) {
        const range = new Range();
        range.setStart(text, number.index);
        range.setEnd(text, number.index + number[0].length);
        const lines = new Set([...range.getClientRects()].map(box => Math.round(box.top)));
        if (lines.size > 1) faults.push(`${number[0]} is broken in "${text.data}"`);
    }
}
return faults;
"""


class Tab:
    """A tab shows one page at a time, and does there what a reader can: look, click and type."""

    def __init__(self, browser, site, width):
        self.browser = browser
        self.site = site
        self.width = width
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": width == PHONE}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.execute_cdp_cmd("Network.clearBrowserCookies", {})

    def close(self):
        self.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        self.prefer("light")

    def prefer(self, theme):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def open(self, path):
        self.browser.get(self.site + path)

    def follow(self, words, within="body"):
        """Click the first link that has these words."""
        self._leave_by(self.one(within).find_element("partial link text", words).click)

    def click(self, selector):
        self._leave_by(self.one(selector).click)

    def enter(self, name, text):
        """Paste into a field, in place of what it holds, and press Enter."""
        field = self.one(f"input[name={name}]:not([type=hidden])")
        self.browser.execute_script("arguments[0].focus(); arguments[0].select()", field)
        self.browser.execute_cdp_cmd("Input.insertText", {"text": text})
        self._leave_by(lambda: field.send_keys("\n"))

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector="main"):
        """What an element shows, with each run of white space as one space."""
        return " ".join(self.one(selector).get_property("innerText").split())

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(one => one.textContent)"
        return [" ".join(text.split()) for text in self.browser.execute_script(script, selector)]

    def copy(self, element):
        """What a click on an element selects, and so what the reader would paste."""
        element.click()
        return self.browser.execute_script("return getSelection().toString()")

    def unfold(self):
        script = "for (const one of document.querySelectorAll('details')) one.open = true"
        self.browser.execute_script(script)

    def brightness(self):
        """That of the page's background, from 0 for black to 1 for white."""
        colour = self.one("body").value_of_css_property("background-color")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / (3 * 255)

    def layout_faults(self):
        """Where the page scrolls sideways, breaks a number, or has text under 11 px."""
        return self.browser.execute_script(_LAYOUT_FAULTS, self.width)

    def screenshot(self, most_height=4000):
        """The page as a PNG."""
        height = self.browser.execute_script("return document.documentElement.scrollHeight")
        clip = {"x": 0, "y": 0, "width": self.width, "height": min(height, most_height), "scale": 1}
        asked = {"clip": clip, "captureBeyondViewport": True}
        taken = self.browser.execute_cdp_cmd("Page.captureScreenshot", asked)
        return base64.b64decode(taken["data"])

    def _leave_by(self, action):
        before = self.browser.execute_script("return performance.timeOrigin")
        action()
        loaded = "return document.readyState == 'complete' && performance.timeOrigin"
        wait_for(lambda: self.browser.execute_script(loaded) not in (False, before))
