"""A board on which OProfile's commands are installed, and root's are run as if by sudo."""

import json
import shlex

from lab.initramfs import USER, USER_ID
from support.wisprof import REPOSITORY

LINKS = ("oprofiled", "operf", "ocount", "ophelp", "opreport")
DAEMONRC = "/root/.oprofile/daemonrc"
DEFAULT_DIR = "/var/lib/oprofile"
SUDO = f"export SUDO_UID={USER_ID} SUDO_GID={USER_ID}"


class OProfileBoard:
    def __init__(self, station):
        self.station = station
        self.folder = station.folder
        if station.run("test -e /bin/opcontrol", status=None).returncode:
            station.put(REPOSITORY / "scripts/opcontrol", "/bin/opcontrol")
            station.run(f"for name in {' '.join(LINKS)}; do ln -s wisprof /bin/$name; done")
        station.install("chains.c")

    def sudo(self, script, status=0):
        return self.station.run(f"{SUDO}\n{script}", status=status)

    def as_user(self, script, status=0):
        return self.station.run(script, status=status, user=USER)

    def write_daemonrc(self, text):
        self.station.run(f"mkdir -p -m 700 /root; mkdir -p /root/.oprofile; cat >{DAEMONRC}", input=text.encode())

    def reports(self, directory=DEFAULT_DIR, session="current", flags=""):
        """What `wisprof report --json` makes of each recording, oldest first."""
        folder = shlex.quote(f"{directory}/samples/{session}")
        script = f'for file in {folder}/*.wisp; do wisprof report --json {flags} "$file" || true; echo @@; done'
        return [json.loads(text) for text in self.station.run(script).stdout.split("@@") if text.strip()]

    def samples_in(self, function, directory=DEFAULT_DIR, session="current"):
        rows = [row for report in self.reports(directory, session) for row in report["rows"]]
        return sum(row["self"] for row in rows if row["function"] == function)

    def clean_up(self):
        self.station.run("opcontrol --shutdown; rm -rf /root/.oprofile /var/lib /run/wisprof /system /data /home")
