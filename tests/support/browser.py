"""A real Chromium, which checks every page that it opens."""

import os
from unittest.mock import patch

from selenium.webdriver import Chrome, ChromeOptions, ChromeService

from sandbox.ports import HOST
from tests.support.pipeline import wait_until
from tests.support.tools import chromium

DESKTOP, PHONE = 1280, 375
_FLAGS = (
    *("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-quic"),
    # One renderer for all pages, since a new process for each would cost more than the page.
    *("--disable-site-isolation-trials", "--disable-back-forward-cache", "--renderer-process-limit=1"),
    "--disable-features=SpareRendererForSitePerProcess,RenderDocument,PaintHolding,Translate,OptimizationHints",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",  # it can reach nothing but our own servers
)


class Browser:
    def __init__(self, downloads):
        program, driver, environment = chromium()
        options = ChromeOptions()
        options.binary_location, self.downloads = program, downloads
        for flag in _FLAGS:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        with patch.dict(os.environ, no_proxy="localhost"):  # where the driver listens
            self.driver = Chrome(options, ChromeService(driver, env=os.environ | environment))

    def reset(self):
        self.driver.get("about:blank")
        self.driver.execute_cdp_cmd("Network.clearBrowserCookies", {})
        self.driver.get_log("browser")
        self.resize(DESKTOP)

    def resize(self, width, height=800):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def open(self, address):
        self.driver.get(address)
        return self.checked()

    def click(self, selector):
        return self._leaving(lambda: self.run("document.querySelector(arguments[0]).click()", selector))

    def submit(self, selector, text):
        """Types over what a field holds, and presses Enter."""
        field = self.driver.find_element("css selector", selector)
        field.clear()
        return self._leaving(lambda: field.send_keys(f"{text}\n"))

    def text(self, selector="main"):
        """Empty if there is no such element, or it is hidden."""
        script = "const one = document.querySelector(arguments[0]); return one?.checkVisibility() ? one.innerText : ''"
        return " ".join(self.run(script, selector).split())

    def count(self, selector):
        return self.run("return document.querySelectorAll(arguments[0]).length", selector)

    def run(self, script, *values):
        return self.driver.execute_script(script, *values)

    def checked(self):
        """The page's text, if it loaded nothing from elsewhere, broke no policy, and fits a phone."""
        wait_until(lambda: not self.count("[role=status]"))
        foreign = "return performance.getEntriesByType('resource').filter(one => !one.name.startsWith(location.origin))"
        assert self.run(foreign) == []
        complaints = [one for one in self.driver.get_log("browser") if one["source"] != "network"]
        assert not complaints, complaints
        assert self.run("return document.styleSheets[0].cssRules.length") > 0
        self.resize(PHONE)
        assert self.run("return document.documentElement.scrollWidth") <= PHONE
        self.resize(DESKTOP)
        return self.text()

    def _leaving(self, action):
        self.run("window.isOld = true")
        action()
        wait_until(lambda: self.run("return !window.isOld && document.readyState == 'complete'"))
        return self.checked()
