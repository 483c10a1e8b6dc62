// The timeline's row of markers. Choosing one selects the time from it to the next.
import {byId, fill, make} from "./dom.js";
import {describeTime} from "./format.js";

const LEAST_MARKER_GAP = 3;

/**
 * @param {import("./profile.js").Profile} profile
 * @param {import("./timeline_chart.js").Span} span
 * @param {(from: number, to: number) => void} select in ticks
 */
export function showMarkers({history, tick, ticks}, span, select) {
    if (!history || history.markers.length === 0) return;
    byId("marker-lane").hidden = false;
    const row = byId("markers");
    const pixelsPerTick = row.clientWidth / (span.to - span.from);
    const tickOf = (/** @type {number} */ index) =>
        index < history.markers.length ? history.markers[index].time / tick : ticks;
    let lastLeft = -LEAST_MARKER_GAP;
    fill(row, history.markers.flatMap((marker, index) => {
        const left = (tickOf(index) - span.from) * pixelsPerTick;
        if (left < lastLeft + LEAST_MARKER_GAP || tickOf(index) > span.to) return [];
        lastLeft = left;
        const button = make("button", "name", marker.text);
        button.title = `${marker.text}\n${describeTime(history, marker.time)}`;
        button.style.left = `${left}px`;
        button.style.maxWidth = `${Math.max(LEAST_MARKER_GAP, (tickOf(index + 1) - tickOf(index)) * pixelsPerTick)}px`;
        button.addEventListener("click", () => select(Math.floor(tickOf(index)), Math.ceil(tickOf(index + 1))));
        return [button];
    }));
}
