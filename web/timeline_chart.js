// Draws the timeline: its scale, and how busy each thread was.
import {freshContext} from "./dom.js";
import {formatSeconds, STATE_NAMES} from "./format.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./theme.js").Theme} Theme */
/** @typedef {{from: number, to: number}} Span in ticks */
/** @typedef {{states: Float64Array[], marked: Float64Array}} Activity the weight in each bin */

const BIN_WIDTH = 5;
const WALL_BIN_WIDTH = 1;
const LEAST_LABEL_GAP = 70;

/** @param {Profile} profile */
export function isWall({history}) {
    return Boolean(history && history.isWall);
}

/**
 * The sums of the first so many states.
 * @param {Activity} activity
 */
export function stacked({states}, count = states.length) {
    return states[0].map((_, bin) => states.slice(0, count).reduce((sum, bins) => sum + bins[bin], 0));
}

/**
 * Adds a weight that is spread evenly over a range of bins.
 * @param {Float64Array} bins
 * @param {Span} range in bins, with fractions
 * @param {number} weight
 */
function spread(bins, {from, to}, weight) {
    for (let bin = Math.max(0, Math.floor(from)); bin < to && bin < bins.length; bin++)
        bins[bin] += weight * (Math.min(to, bin + 1) - Math.max(from, bin)) / (to - from);
}

/**
 * A sample of time stands for the time before it, which keeps a busy thread's chart level at any zoom.
 * @param {Profile} profile
 * @param {{span: Span, width: number, threads: number[], marked: Uint8Array}} chart `marked` is for each stack
 * @returns {Activity[]} of all threads together, then of each that was asked for
 */
export function measureActivity(profile, {span, width, threads, marked}) {
    const count = Math.max(1, Math.floor(width / (isWall(profile) ? WALL_BIN_WIDTH : BIN_WIDTH)));
    const binsPerTick = count / (span.to - span.from);
    const blank = () => ({states: STATE_NAMES.map(() => new Float64Array(count)), marked: new Float64Array(count)});
    const together = blank();
    const lanes = new Map(threads.map((thread) => [thread, blank()]));
    const rows = profile.samples;
    for (let i = 0; i < rows.count; i++) {
        const length = rows.weight[i] / (isWall(profile) ? 1 : rows.samples[i]);
        const ticks = profile.isTime ? Math.max(1, length / profile.tick) : 1;
        const to = (rows.tick[i] + 1 - span.from) * binsPerTick;
        const range = {from: to - ticks * binsPerTick, to};
        for (const activity of [together, lanes.get(rows.thread[i])]) {
            if (activity) spread(activity.states[rows.state[i]], range, rows.weight[i]);
            if (activity && marked[rows.stack[i]]) spread(activity.marked, range, rows.weight[i]);
        }
    }
    return [together, ...lanes.values()];
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Theme} theme
 * @param {Activity} activity
 * @param {number} peak the weight of a full bin
 */
export function paintActivity(canvas, theme, activity, peak) {
    const {clientWidth: width, clientHeight: height} = canvas;
    const context = freshContext(canvas, width, height);
    const binWidth = width / activity.marked.length;
    const layers = [
        {bins: stacked(activity), colour: theme.blocked},
        {bins: stacked(activity, 2), colour: theme.runnable},
        {bins: activity.states[0], colour: theme.activity},
        {bins: activity.marked, colour: theme.accent},
    ];
    const showsStates = activity.states.slice(1).some((bins) => bins.some(Boolean));
    for (const {bins, colour} of showsStates ? layers : layers.slice(2)) {
        context.beginPath();
        context.moveTo(0, height);
        bins.forEach((weight, bin) => {
            const top = weight > 0 ? height - Math.max(1, height * weight / peak) : height;
            context.lineTo(bin * binWidth, top);
            context.lineTo((bin + 1) * binWidth, top);
        });
        context.lineTo(width, height);
        context.fillStyle = colour;
        context.fill();
    }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Theme} theme
 * @param {Profile} profile
 * @param {Span} span
 */
export function paintScale(canvas, theme, profile, span) {
    const {clientWidth: width, clientHeight: height} = canvas;
    const context = freshContext(canvas, width, height);
    const pixelsPerTick = width / (span.to - span.from);
    const least = Math.max(1, LEAST_LABEL_GAP / pixelsPerTick);
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * ([1, 2, 5].find((factor) => factor * decade >= least) || 10);
    context.font = `11px ${theme.font}`;
    context.textBaseline = "top";
    for (let tick = Math.ceil(span.from / step) * step; tick < span.to; tick += step) {
        const x = Math.round((tick - span.from) * pixelsPerTick);
        const label = `${formatSeconds(profile, tick)} s`;
        context.fillStyle = theme.line;
        context.fillRect(x, 0, 1, height);
        context.fillStyle = theme.faint;
        if (x + 4 + context.measureText(label).width <= width) context.fillText(label, x + 4, 1);
    }
}

/**
 * A frame around a stretch of a lane.
 * @param {HTMLCanvasElement} canvas
 * @param {Theme} theme
 * @param {Span} span in view
 * @param {Span} stretch
 */
export function paintPick(canvas, theme, span, stretch) {
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const pixelsPerTick = canvas.clientWidth / (span.to - span.from);
    context.strokeStyle = theme.text;
    context.lineWidth = 2;
    context.strokeRect(
        (stretch.from - span.from) * pixelsPerTick, 1, (stretch.to - stretch.from) * pixelsPerTick,
        canvas.clientHeight - 2);
}
