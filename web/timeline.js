// A lane for each thread. Choosing threads, or dragging over a range of time, filters the other views.
// A click on a wait picks it.
import {byId, byIdAs, make, setPressed} from "./dom.js";
import {counted, describeWeight, formatSeconds, NS_PER_SECOND} from "./format.js";
import {showMarkers} from "./markers.js";
import {ROOT} from "./profile.js";
import {stacksThrough} from "./sums.js";
import {readTheme} from "./theme.js";
import {isWall, measureActivity, paintActivity, paintPick, paintScale, stacked} from "./timeline_chart.js";
import {waitStart, waitWithin} from "./waits.js";

const LANES_AT_ONCE = 40;
const SHORTEST_DRAG = 3;
const KEY_STEPS = 50;

/**
 * @param {import("./profile.js").Profile} profile
 */
function threadsByWeight({samples, threads}) {
    const weights = new Float64Array(threads.length);
    for (let i = 0; i < samples.count; i++) weights[samples.thread[i]] += samples.weight[i];
    return [...threads.keys()].sort((a, b) => weights[b] - weights[a]);
}

export class Timeline {
    /** @param {import("./state.js").State} state */
    constructor(state) {
        this.state = state;
        this.profile = state.profile;
        this.threads = threadsByWeight(this.profile);
        /** @type {{thread: number, button: HTMLElement, canvas: HTMLCanvasElement}[]} */
        this.lanes = [];
        /** The ticks in view. */
        this.span = {from: 0, to: this.profile.ticks};
        this.tracks = byId("tracks");

        byId("timeline").hidden = false;
        byId("timeline").classList.toggle("timeless", this.profile.ticks < 2);
        byId("states").hidden = !isWall(this.profile);
        byId("marked-key").hidden = isWall(this.profile);
        this.addLanes();
        this.listenToControls();
        this.listenToDrags();
        state.watch(["search", "choice", "wait", "look"], () => this.paint());
        state.watch(["filter"], () => this.showFilter());
    }

    addLanes() {
        for (const thread of this.threads.slice(this.lanes.length, this.lanes.length + LANES_AT_ONCE)) {
            const {name, tid, process, pid} = this.profile.threads[thread];
            const button = make("button", "label", make("span", "name", name), make("span", "faint", String(tid)));
            button.title = `${name}, thread ${tid} of ${process} (${pid})`;
            button.addEventListener("click", () => this.toggle(thread));
            const canvas = make("canvas", "");
            byId("more-lanes").before(make("div", "lane", button, canvas));
            this.lanes.push({thread, button, canvas});
        }
        const left = this.threads.length - this.lanes.length;
        byId("more-lanes").hidden = left === 0;
        byId("more-lanes").textContent = `Show more (${counted(left, "thread")} left)`;
    }

    /** @param {number} thread */
    toggle(thread) {
        const threads = new Set(this.state.filter.threads);
        if (!threads.delete(thread)) threads.add(thread);
        this.state.setFilter({threads});
    }

    listenToControls() {
        const onClick = (/** @type {string} */ id, /** @type {() => void} */ action) =>
            byId(id).addEventListener("click", action);
        onClick("all-threads", () => this.state.setFilter({threads: new Set()}));
        onClick("zoom-time", () => this.showSpan(this.state.filter));
        onClick("clear-filter", () => this.clear());
        onClick("more-lanes", () => {
            this.addLanes();
            this.showSpan(this.span);
        });
        byId("from").addEventListener("change", () => this.select(this.typedTick("from", 0), this.state.filter.to));
        byId("to").addEventListener(
            "change", () => this.select(this.state.filter.from, this.typedTick("to", this.profile.ticks)));
        byId("overview").addEventListener("keydown", (event) => this.takeKey(event));
    }

    listenToDrags() {
        /** @type {?number} */
        let start = null;
        /** @type {?EventTarget} */
        let pressed = null;
        const rangeTo = (/** @type {number} */ x) => {
            const ticks = [start === null ? x : start, x].map((end) => this.tickAt(end));
            return {from: Math.min(...ticks), to: Math.max(...ticks)};
        };
        this.tracks.addEventListener("pointerdown", (event) => {
            if (event.button === 0 && event.target instanceof HTMLCanvasElement) {
                start = event.clientX;
                pressed = event.target;
                this.tracks.setPointerCapture(event.pointerId);
            }
        });
        this.tracks.addEventListener("pointermove", (event) => {
            if (start !== null) this.showRange(rangeTo(event.clientX));
        });
        this.tracks.addEventListener("pointerup", (event) => {
            if (start === null) return;
            const isClick = Math.abs(event.clientX - start) < SHORTEST_DRAG;
            if (isClick && this.pickWaitAt(pressed, start)) return;
            const {from, to} = isClick ? this.span : rangeTo(event.clientX);
            this.select(from, to);
        });
        this.tracks.addEventListener("lostpointercapture", () => {
            start = null;
            this.showRange(this.state.filter);
        });
    }

    /**
     * @param {?EventTarget} canvas
     * @param {number} x in the window
     * @returns whether there was one
     */
    pickWaitAt(canvas, x) {
        const {history, tick} = this.profile;
        const lane = this.lanes.find((each) => each.canvas === canvas);
        const near = {from: this.tickAt(x - SHORTEST_DRAG) * tick, to: this.tickAt(x + SHORTEST_DRAG) * tick};
        const index = lane && history ? waitWithin(history, lane.thread, near) : -1;
        if (index >= 0) this.state.pickWait(index);
        return index >= 0;
    }

    /**
     * Arrows move the range's end, and with the shift key its start.
     * @param {KeyboardEvent} event
     */
    takeKey(event) {
        const {from, to} = this.state.filter;
        const step = Math.ceil((this.span.to - this.span.from) / KEY_STEPS) * (event.key === "ArrowLeft" ? -1 : 1);
        if (event.key === "Escape")
            this.clear();
        else if (event.altKey || !["ArrowLeft", "ArrowRight"].includes(event.key))
            return;
        else if (event.shiftKey)
            this.select(from + step, to);
        else
            this.select(from, to + step);
        event.preventDefault();
    }

    /**
     * @param {string} id
     * @param {number} otherwise
     */
    typedTick(id, otherwise) {
        const seconds = parseFloat(byIdAs(id, HTMLInputElement).value.replace(",", "."));
        return Number.isNaN(seconds) ? otherwise : Math.round(seconds * NS_PER_SECOND / this.profile.tick);
    }

    /** @param {number} x in the window */
    tickAt(x) {
        const {left, width} = byId("overview").getBoundingClientRect();
        const fraction = Math.min(1, Math.max(0, (x - left) / width));
        return Math.round(this.span.from + fraction * (this.span.to - this.span.from));
    }

    /**
     * An empty range is refused.
     * @param {number} wantedFrom
     * @param {number} wantedTo
     */
    select(wantedFrom, wantedTo) {
        const from = Math.max(0, wantedFrom);
        const to = Math.min(this.profile.ticks, wantedTo);
        if (from < to)
            this.state.setFilter({from, to});
        else
            this.showFilter();
    }

    clear() {
        this.state.setFilter({from: 0, to: this.profile.ticks, threads: new Set()});
        this.showSpan(this.state.filter);
    }

    /** @param {import("./timeline_chart.js").Span} span */
    showSpan({from, to}) {
        this.span = {from, to};
        this.paint();
        this.showFilter();
    }

    /** @param {import("./timeline_chart.js").Span} range */
    showRange({from, to}) {
        const place = (/** @type {number} */ tick) =>
            String(Math.min(1, Math.max(0, (tick - this.span.from) / (this.span.to - this.span.from))));
        this.tracks.style.setProperty("--from", place(from));
        this.tracks.style.setProperty("--to", place(to));
        this.tracks.classList.toggle("ranged", from > this.span.from || to < this.span.to);
        byIdAs("from", HTMLInputElement).value = formatSeconds(this.profile, from);
        byIdAs("to", HTMLInputElement).value = formatSeconds(this.profile, to);
    }

    showFilter() {
        const {filter, sums, weight} = this.state;
        this.showRange(filter);
        setPressed(byId("all-threads"), filter.threads.size === 0);
        for (const {thread, button} of this.lanes) setPressed(button, filter.threads.has(thread));
        byId("lanes").classList.toggle("filtered", filter.threads.size > 0);
        const isWhole = (/** @type {import("./timeline_chart.js").Span} */ {from, to}) =>
            to - from === this.profile.ticks;
        byIdAs("clear-filter", HTMLButtonElement).disabled =
            isWhole(filter) && isWhole(this.span) && filter.threads.size === 0;
        byIdAs("zoom-time", HTMLButtonElement).disabled = filter.from === this.span.from && filter.to === this.span.to;
        byId("selected").textContent =
            `${describeWeight(this.profile, weight)} · ${counted(sums.samples.total[ROOT], "sample")}`;
    }

    /** What the search found, stands out; else the chosen function, unless colours are needed for the states. */
    paint() {
        const {matches, chosen} = this.state;
        const standsOut = isWall(this.profile) ? ROOT : chosen;
        const functions = matches || Uint8Array.from(this.profile.functions, (_, fn) => Number(fn === standsOut));
        const overview = byIdAs("overview", HTMLCanvasElement);
        const [together, ...each] = measureActivity(this.profile, {
            span: this.span,
            width: overview.clientWidth,
            threads: this.lanes.map((lane) => lane.thread),
            marked: stacksThrough(this.profile, functions),
        });
        const theme = readTheme();
        const peak = isWall(this.profile) ?
            (this.span.to - this.span.from) * this.profile.tick / together.marked.length :
            Math.max(...each.map((activity) => Math.max(...stacked(activity))));
        paintScale(byIdAs("scale", HTMLCanvasElement), theme, this.profile, this.span);
        paintActivity(overview, theme, together, Math.max(...stacked(together)));
        this.lanes.forEach((lane, i) => paintActivity(lane.canvas, theme, each[i], peak));
        byId("marked").textContent = matches ? "search" : this.profile.functions[chosen].name;
        showMarkers(this.profile, this.span, (from, to) => this.select(from, to));
        this.paintPickedWait(theme);
    }

    /** @param {import("./theme.js").Theme} theme */
    paintPickedWait(theme) {
        const {history, tick} = this.profile;
        const wait = history && history.waits[this.state.pickedWait];
        const lane = wait && this.lanes.find(({thread}) => thread === wait.thread);
        if (wait && lane) paintPick(lane.canvas, theme, this.span, {from: waitStart(wait) / tick, to: wait.to / tick});
    }
}
