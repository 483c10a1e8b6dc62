"""`cmake --install`, as a packager runs it."""

import os
import subprocess

from support.wisprof import Wisprof, binary


def test_the_installed_program_records_and_reports(tmp_path, program, perf_event_allowed):
    build_folder = binary().parents[1]
    staging = {**os.environ, "DESTDIR": str(tmp_path / "staging")}
    subprocess.run(["cmake", "--install", build_folder, "--prefix", "/opt/tools"], env=staging, check=True)

    installed = Wisprof(tmp_path, program=tmp_path / "staging/opt/tools/bin/wisprof")
    recording = installed.record("--", program("chains.c"), "0.1", "recursion")
    assert recording.summary["rows"][0]["function"] == "spin"
