"""Recordings from other people's machines, against the manifest that is kept with them."""

import csv
from collections import Counter

import pytest

from support import folded
from support.outside import outside_file
from support.perf_file import total_samples
from support.wisprof import findings

# Its kernel has no mapping, so perf calls the samples there [unknown].
KNOWN_DIFFERENCES = {"simpleperf/perf_with_kernel_symbols_available_false.data": ("[kernel]", 97)}


def hottest_images(recording, report):
    samples = Counter()
    for event in filter(lambda event: event["samples"], report["events"]):
        for row in recording.json("--by", "image", "-e", event["event"])["rows"]:
            samples[row["image"]] += row["self"]
    most = max(samples.values())
    return "|".join(sorted(image for image in samples if samples[image] == most)), most


def test_counts_and_hottest_images_equal_the_manifest(wisprof):
    with outside_file("data/MANIFEST.tsv").open() as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    assert rows
    for row in rows:
        name, samples = row["file"], int(row["samples_walker"])
        recording = wisprof.recording(outside_file(f"data/{name}"))
        report = recording.json("--by", "image", status=0 if samples else 1)
        assert total_samples(report) == samples, name
        assert not {"truncated-file", "damaged-file"} & set(findings(report)), name
        assert ("skipped-data" in findings(report)) == ("AUXTRACE" in row["notes"]), name
        assert ("samples-lost" in findings(report)) == ("LOST" in row["notes"]), name
        if row["top_dso"] != "-":
            expected = (row["top_dso"].replace("[kernel.kallsyms]", "[kernel]"), int(row["top_dso_samples"]))
            assert hottest_images(recording, report) == KNOWN_DIFFERENCES.get(name, expected), name


def simpleperf(wisprof, name):
    return wisprof.recording(outside_file(f"data/simpleperf/{name}"))


def test_embedded_symbols_name_functions(wisprof):
    assert simpleperf(wisprof, "perf_with_symbols.data").summary["rows"][0]["function"] == "main"


def test_android_stacks_have_java_methods_and_reach_their_roots(wisprof):
    recording = simpleperf(wisprof, "perf_display_bitmaps.data")
    assert folded.through(recording.stacks(), "android.app.ActivityThread.main")
    assert recording.summary["whole_stacks"] >= 0.98 * recording.summary["samples"]


def test_library_in_an_apk_keeps_its_path(wisprof):
    row = simpleperf(wisprof, "has_embedded_native_libs_apk_perf.data").json("--by", "image")["rows"][0]
    assert row["path"].endswith("base.apk!/lib/arm64-v8a/libhello-jni.so")


@pytest.mark.sanitize
def test_import_reads_like_its_input(wisprof):
    original = simpleperf(wisprof, "perf_display_bitmaps.data")
    assert "wrote 525 samples" in wisprof.run("import", original.path, "-o", "copy.wisp").stderr
    assert wisprof.recording("copy.wisp").summary == original.summary
