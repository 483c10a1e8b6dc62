"""Event names against the cpuinfo and sysfs of real ARM kernels."""

import json


def test_core_and_its_pmu_are_found(virt):
    answer = json.loads(virt.run("wisprof events --json").stdout)
    (core,) = answer["cores"]
    refused = {event["name"]: event["refused"] for event in answer["events"]}
    assert core["name"] in ("Cortex-A53", "Cortex-A15") and core["pmu"].startswith("armv") and core["cpus"] == [0]
    assert not refused["cycles"] and not refused["l1d_cache_refill"] and refused["ref-cycles"]


def test_event_named_with_its_pmu_is_sampled(arm64):
    (core,) = json.loads(arm64.run("wisprof events --json cpu_cycles").stdout)["cores"]
    arm64.install("chains.c")
    recording = arm64.record(f"-e {core['pmu'].upper()}/CPU_CYCLES/u -c 1000000 -- ./chains 0.2 recursion")
    assert recording.summary["source"] == "pmu"
    assert recording.total("spin") > 0.75 * recording.summary["samples"] > 0
