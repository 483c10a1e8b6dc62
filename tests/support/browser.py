"""Drives headless Chromium by its DevTools protocol, over pipes. $CHROMIUM names the program, if it is not on PATH."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile

# Only a hang takes this long.
TIMEOUT = 180

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
)
# It reads commands from descriptor 3, and answers on 4.
WITH_PIPES = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'

KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
SHIFT = 8
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done())))"


def find_chromium():
    names = (os.environ.get("CHROMIUM"), "chromium", "google-chrome")
    return next(filter(None, map(shutil.which, filter(None, names))), None)


class Browser:
    def __init__(self, program, *flags):
        self.folder = tempfile.TemporaryDirectory(prefix="wisprof-chromium-", ignore_cleanup_errors=True)
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        command = [program, *FLAGS, *as_root, *flags, f"--user-data-dir={self.folder.name}", "about:blank"]
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.process = subprocess.Popen(["sh", "-c", WITH_PIPES, "sh", *command], start_new_session=True, **pipes)
        self.unread = b""
        self.events = []
        self.last_id = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.folder.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "Chromium does not answer"
            data = self.process.stdout.read(1 << 20)
            assert data, "Chromium has ended"
            self.unread += data
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, session=None, **parameters):
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": parameters}
        self.process.stdin.write(json.dumps({**message, "sessionId": session} if session else message).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in reply, (method, reply)
        return reply["result"]


class Tab:
    """What a user does goes in as real input events."""

    def __init__(self, browser):
        self.browser = browser
        self.target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = browser.call("Target.attachToTarget", targetId=self.target, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network", "Performance"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 1200)

    def close(self):
        self.browser.call("Target.closeTarget", targetId=self.target)

    def call(self, method, **parameters):
        return self.browser.call(method, self.session, **parameters)

    def events(self, method):
        own = (event for event in self.browser.events if event.get("sessionId") == self.session)
        return [event["params"] for event in own if event["method"] == method]

    def resize(self, width, height, scale=1):
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False
        )

    def prefer(self, scheme):
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def load(self, url):
        self.browser.events.clear()
        self.call("Page.navigate", url=url)
        while not self.events("Page.loadEventFired"):
            self.browser.receive()

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self):
        self.evaluate(TWO_FRAMES)

    @property
    def errors(self):
        """Exceptions, dialogs, and what the page or the browser has logged, such as a breach of the page's policy."""
        kinds = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Page.javascriptDialogOpening")
        logged = [event for event in self.events("Log.entryAdded") if event["entry"]["level"] in ("warning", "error")]
        return logged + [event for kind in kinds for event in self.events(kind)]

    @property
    def requests(self):
        urls = (event["request"]["url"] for event in self.events("Network.requestWillBeSent"))
        return [url for url in urls if not url.startswith("data:")]

    def each(self, selector, expression):
        """The expression's value for each element `e` that matches."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def text(self, selector):
        return self.each(selector, "e.textContent")[0]

    def cells(self, rows):
        return self.each(rows, "[...e.cells].map(cell => cell.textContent)")

    def box(self, selector):
        """Scrolls to the first element that matches, and returns where it is."""
        element = f"document.querySelector({json.dumps(selector)})"
        return self.evaluate(
            f"{element}.scrollIntoView({{block: 'nearest'}}), {element}.getBoundingClientRect().toJSON()"
        )

    def drag(self, start, end):
        for kind, (x, y) in (
            ("mouseMoved", start),
            ("mousePressed", start),
            ("mouseMoved", end),
            ("mouseReleased", end),
        ):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def click_at(self, x, y):
        self.drag((x, y), (x, y))

    def click(self, selector):
        box = self.box(selector)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def press(self, *keys, modifiers=0):
        for key in keys:
            text = "\r" if key == "Enter" else "" if key in KEY_CODES else key
            event = dict(key=key, windowsVirtualKeyCode=KEY_CODES.get(key, 0), modifiers=modifiers)
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def type(self, selector, text):
        """Replaces a field's text."""
        self.each(selector, "(e.focus(), e.select())")
        self.call("Input.insertText", text=text)

    def screenshot(self, path):
        self.settle()
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
