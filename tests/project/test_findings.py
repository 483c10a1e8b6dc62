"""The troubleshooting page explains every finding."""

import re

from support.wisprof import REPOSITORY


def test_each_finding_id_has_one_entry():
    defined = re.findall(r'\[WISP_\w+\] =\s*\{"([a-z-]+)"', _text("src/base/finding.c"))
    declared = re.search(r"enum wisp_finding_id \{(.*?)WISP_FINDING_ID_COUNT", _text("src/base/finding.h"), re.S)[1]
    assert len(defined) == declared.count(",")
    assert sorted(re.findall(r"^\| `([a-z-]+)` \| .+ \| .+ \|$", _text("docs/troubleshooting.md"), re.M)) == sorted(
        defined
    )


def _text(path):
    return (REPOSITORY / path).read_text()
