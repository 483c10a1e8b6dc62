"""Opens files in speedscope, which `./dev test` and `./dev bench` fetch, and asks it what it has read."""

import base64
import json
import os
from collections import Counter
from pathlib import Path

from support.browser import Tab

PACKAGE = "speedscope@1.25.0"
# It draws with WebGL.
SOFTWARE_WEBGL = "--enable-unsafe-swiftshader"

# Presses Ctrl+S until there is a profile to save, and catches the file.
SAVED = """new Promise((done, fail) => {
    HTMLAnchorElement.prototype.click = () => {};
    URL.createObjectURL = blob => { clearInterval(timer); done(blob.text()); };
    const timer = setInterval(() => {
        if (document.body.innerText.includes("Something went wrong")) fail(new Error("speedscope refuses the file"));
        window.dispatchEvent(new KeyboardEvent("keydown", {key: "s", ctrlKey: true}));
    }, 20);
})"""
# Its answer to a file of no known format is a dialog, which would block the page.
NO_DIALOGS = "window.alert = text => { throw new Error(text); }"


def page():
    home = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    folder = Path(os.environ.get("WISPROF_CACHE", home / "wisprof-dev")) / PACKAGE
    return folder / "node_modules/speedscope/dist/release/index.html"


def url_of(path):
    """Hands the file over as speedscope's own command does."""
    loader = path.with_name(f"{path.name}.js")
    loader.write_text(f'speedscope.loadFileFromBase64("{path.name}", "{base64.b64encode(path.read_bytes()).decode()}")')
    return f"{page().as_uri()}#localProfilePath={loader}"


def read(browser, path):
    """For the name of each profile in the file, its unit and a Counter of the weight of each stack."""
    tab = Tab(browser)
    tab.resize(320, 240)
    tab.call("Page.addScriptToEvaluateOnNewDocument", source=NO_DIALOGS)
    tab.load(url_of(path))
    saved = json.loads(tab.evaluate(SAVED))
    tab.close()
    names = [frame["name"] for frame in saved["shared"]["frames"]]
    return {profile["name"]: (profile["unit"], _stacks(profile["events"], names)) for profile in saved["profiles"]}


def _stacks(events, names):
    weights, stack, last = Counter(), (), 0
    for event in events:
        if stack and event["at"] > last:
            weights[stack] += event["at"] - last
        stack, last = (*stack, names[event["frame"]]) if event["type"] == "O" else stack[:-1], event["at"]
    return weights
