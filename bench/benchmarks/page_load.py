"""opening 100,000 distinct stacks in Chromium; the peer here is speedscope"""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from support import folded, speedscope
from support.browser import Browser, Tab, find_chromium

from bench.measure import Command, output
from bench.profilers import WORKLOADS, Tools
from bench.table import Row

LEAST_STACKS = 100_000
HERTZ, SECONDS = 10_000, 10.6
RUNS = 5
NAME = "maze"
# Each page puts the profile's name into its title in the task that shows it.
SHOWN = f"""new Promise(done => {{
    const look = () => document.title.includes("{NAME}") ? done() : setTimeout(look, 5);
    look();
}})"""


def speedscope_url(stacks: dict[tuple[str, ...], int], folder: Path) -> str:
    """In its own format, with each stack once."""
    numbers = {name: number for number, name in enumerate({name for stack in stacks for name in stack})}
    samples = [[numbers[name] for name in stack] for stack in stacks]
    profile = dict(type="sampled", name=NAME, unit="none", startValue=0, endValue=sum(stacks.values()))
    file = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": NAME,
        "shared": {"frames": [{"name": name} for name in numbers]},
        "profiles": [{**profile, "samples": samples, "weights": list(stacks.values())}],
    }
    path = folder / f"{NAME}.speedscope.json"
    path.write_text(json.dumps(file, separators=(",", ":")))
    return str(speedscope.url_of(path))


def load(browser: Browser, url: str) -> tuple[float, float]:
    """The milliseconds until the profile is drawn in a new tab: by the wall, and of the main thread's CPU time."""
    tab = Tab(browser)
    tab.call("Performance.disable")
    tab.call("Performance.enable", timeDomain="threadTicks")
    tab.settle()
    start = time.perf_counter()
    tab.load(url)
    tab.evaluate(SHOWN)
    tab.settle()
    wall = time.perf_counter() - start
    metrics = {metric["name"]: metric["value"] for metric in tab.call("Performance.getMetrics")["metrics"]}
    if tab.events("Runtime.exceptionThrown"):
        raise SystemExit(f"{url} failed: {tab.errors}")
    tab.close()
    return 1000 * wall, 1000 * metrics["TaskDuration"]


def run(tools: Tools) -> Iterator[Row]:
    if not find_chromium() or not speedscope.page().exists():
        print("  skipped: needs chromium and speedscope")
        return
    program, page = tools.folder / NAME, tools.folder / "page.html"
    output(["gcc", "-O2", "-fno-ipa-icf", "-o", program, WORKLOADS / "maze.c"])
    output(tools.wisprof.record([program, str(SECONDS)], HERTZ))
    export: Command = [tools.wisprof.program, "export", tools.wisprof.file, "--format"]
    output([*export, "html", "-o", page])
    stacks = folded.parse(output([*export, "folded"]))
    yield Row("distinct stacks", len(stacks), len(stacks), "", at_least=LEAST_STACKS, is_cost=False, decimals=0)

    urls = page.as_uri(), speedscope_url(stacks, tools.folder)
    with Browser(find_chromium(), speedscope.SOFTWARE_WEBGL) as browser:
        runs = [[load(browser, url) for url in urls] for _ in range(RUNS)]
    for kind, name in enumerate(("time until drawn", "main thread's CPU")):
        ours, theirs = (median(run[side][kind] for run in runs) for side in range(len(urls)))
        yield Row(f"{name}, median of {RUNS}", ours, theirs, "ms", times_less=5, decimals=0)
    yield Row("size of the page", page.stat().st_size / 2**20, None, "MiB")
