// The longest waits that pass the filter, and the story of the one that is picked, here or in the timeline.
import {byId, fill, functionRow, make, makeRowsChoosable} from "./dom.js";
import {counted, describeTime, formatDuration, formatSeconds, STATE_NAMES} from "./format.js";

const WAITS_AT_ONCE = 100;
const BLOCKED = 2;

/** @param {StoredWait} wait */
export function waitStart(wait) {
    return Math.max(0, wait.to - wait.length);
}

/**
 * The longest of a thread's waits that touch a range of nanoseconds; -1 if none does.
 * @param {StoredHistory} history
 * @param {number} thread
 * @param {{from: number, to: number}} range
 */
export function waitWithin({waits}, thread, {from, to}) {
    const touches = (/** @type {number} */ slack) => (/** @type {StoredWait} */ wait) =>
        wait.thread === thread && waitStart(wait) <= to - slack && wait.to >= from + slack;
    const atMiddle = waits.findIndex(touches((to - from) / 2));
    return atMiddle >= 0 ? atMiddle : waits.findIndex(touches(0));
}

/** @param {number} state */
function statePatch(state) {
    return make("i", `patch ${STATE_NAMES[state]}`);
}

/** @param {[string, string][]} frames */
function frameList(frames) {
    const items = frames.map(([name, image]) => make("li", "name", name, " ", make("span", "faint", image)));
    return fill(make("ol", "frames"), items);
}

/**
 * Innermost first, as a debugger shows it. The kernel's part starts folded, unless it is all there is.
 * @param {[string, string][]} frames
 */
function stackParts(frames) {
    const inKernel = frames.map(([, image]) => image).lastIndexOf("[kernel]") + 1;
    if (frames.length === 0) return [make("p", "faint", "Its stack is unknown.")];
    if (inKernel === 0 || inKernel === frames.length) return [frameList(frames)];
    const summary = make("summary", "faint", `${counted(inKernel, "frame")} in the kernel`);
    return [make("details", "", summary, frameList(frames.slice(0, inKernel))), frameList(frames.slice(inKernel))];
}

/**
 * @param {import("./state.js").State} state
 * @param {StoredHistory} history
 */
function listWaits({profile, filter}, history) {
    const passing = [...history.waits.keys()].filter((index) => {
        const wait = history.waits[index];
        return (filter.threads.size === 0 || filter.threads.has(wait.thread)) && wait.to > filter.from * profile.tick &&
            waitStart(wait) < filter.to * profile.tick;
    });
    fill(byId("wait-rows"), passing.slice(0, WAITS_AT_ONCE).map((index, place) => {
        const wait = history.waits[index];
        const start = formatSeconds(profile, Math.floor(waitStart(wait) / profile.tick));
        return functionRow(index, place === 0, [
            make("td", "number", formatDuration(wait.length)),
            make("td", "", statePatch(wait.state), STATE_NAMES[wait.state]),
            make("td", "name", profile.threads[wait.thread].name),
            make("td", "number faint", `${start} s`),
        ]);
    }));
    const left = history.waitCount - history.waits.length;
    byId("wait-count").textContent =
        counted(passing.length, "wait") + (left > 0 ? `; the page leaves out ${counted(left, "shorter one")}` : "");
}

/**
 * @param {import("./state.js").State} state
 * @param {StoredHistory} history
 */
function tellOfWait({profile, pickedWait}, history) {
    const wait = history.waits[pickedWait];
    const {name, tid} = profile.threads[wait.thread];
    const role = wait.state === BLOCKED ? "Woken by" : "CPU held by";
    byId("wait-title").textContent =
        `${name} (${tid}) was ${STATE_NAMES[wait.state]} for ${formatDuration(wait.length)}`;
    byId("wait-time").textContent = describeTime(history, waitStart(wait)) + (wait.goesOn ? " · still waiting" : "");
    fill(byId("wait-stack"), stackParts(history.waitStacks[wait.stack]));
    byId("waker").textContent =
        wait.by ? `${role} ${wait.by.name}${wait.by.tid ? ` (${wait.by.tid})` : ""}` : `${role}: unknown`;
    fill(byId("waker-stack"), wait.by ? stackParts(history.waitStacks[wait.by.stack]) : []);
    for (const row of Array.from(byId("wait-rows").children))
        row.classList.toggle("chosen", row instanceof HTMLElement && row.dataset.fn === String(pickedWait));
}

/** @param {import("./state.js").State} state */
export function startWaits(state) {
    const history = state.profile.history;
    if (!history || history.waits.length === 0) return;
    byId("waits").hidden = false;
    makeRowsChoosable(byId("wait-rows"), (index) => state.pickWait(index));
    state.watch(["filter"], () => listWaits(state, history));
    state.watch(["filter", "wait"], () => tellOfWait(state, history));
}
