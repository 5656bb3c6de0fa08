"""Chromium, driven by its DevTools protocol over a pipe."""

import base64
import json
import os
import select
import shutil
import subprocess
import time
from contextlib import contextmanager

_OFF_THE_NETWORK = (
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
_PATIENCE_SECONDS = 60
_KEY_CODES = {"Tab": 9, "Enter": 13, "ArrowDown": 40}


@contextmanager
def chromium(profile):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "This needs chromium or google-chrome on PATH."
    flags = ["--headless", "--disable-gpu", "--remote-debugging-pipe", f"--user-data-dir={profile}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # It won't start as root otherwise.
    # It reads commands from descriptor 3, and answers on 4.
    command = [
        "sh",
        "-c",
        'exec "$@" 3<&0 4>&1 </dev/null >/dev/null',
        "sh",
        program,
        *flags,
        *_OFF_THE_NETWORK,
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()


class Tab:
    def __init__(self, process):
        self._process, self._unread, self._sent, self._session = process, b"", 0, {}
        self._events = []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.call("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method, **params):
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._receive()).get("id") != self._sent:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE_SECONDS)[0], "Chromium is silent."
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has quit."
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        self._events.append(message := json.loads(text))
        return message

    def open(self, url, width=1280, height=800):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=width < 600,
        )
        self.visit("about:blank")
        self.visit(url)

    def visit(self, url):
        self._events.clear()
        self.call("Page.navigate", url=url)
        self._wait_for("Page.loadEventFired")

    def _wait_for(self, *kinds):
        while not any(event.get("method") in kinds for event in self._events):
            self._receive()

    @property
    def complaints(self):
        """Since the page was opened."""
        kinds = ("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")
        return [json.dumps(event["params"]) for event in self._events if event.get("method") in kinds]

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression="e.innerText"):
        """Of every element `e` that a person can see."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{found}.filter(e => e.checkVisibility()).map(e => {expression})")

    def until(self, expression):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self.value(expression):
            assert time.monotonic() < deadline, expression
            time.sleep(0.05)

    def back(self):
        history = self.call("Page.getNavigationHistory")
        earlier = history["entries"][history["currentIndex"] - 1]
        self._events.clear()
        self.call("Page.navigateToHistoryEntry", entryId=earlier["id"])
        self._wait_for("Page.frameNavigated", "Page.navigatedWithinDocument")
        self.until("document.readyState === 'complete'")

    def click(self, selector):
        """On whatever lies on top of its middle."""
        self.value(f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'center'}})")
        box = self.each(selector, "e.getBoundingClientRect().toJSON()")[0]
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def fill(self, selector, text):
        self.value(f"{{ const e = document.querySelector({json.dumps(selector)}); e.focus(); e.select() }}")
        self.call("Input.insertText", text=text)

    def press(self, key, *, shift=False):
        which = {"key": key, "windowsVirtualKeyCode": _KEY_CODES[key], "modifiers": 8 * shift}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **which)
        self.call("Input.dispatchKeyEvent", type="keyUp", **which)

    def screenshot(self, height):
        clip = {"x": 0, "y": 0, "width": self.value("innerWidth"), "height": height, "scale": 1}
        return base64.b64decode(
            self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)["data"]
        )
