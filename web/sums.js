// Adds samples up: for each stack, and from that for each function, line, caller or callee.
import {ROOT} from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {{from: number, to: number, threads: Set<number>}} Filter ticks; no thread stands for all */
/** @typedef {{self: Float64Array, total: Float64Array}} Metric for each stack, or each key */
/** @typedef {{samples: Metric, weight: Metric}} Sums */

export const NO_KEY = -1;

/**
 * @param {Profile} profile
 * @param {Float64Array} self for each stack
 * @returns {Metric}
 */
export function withTotals(profile, self) {
    const parent = profile.stacks.parent;
    const total = self.slice();
    for (let stack = total.length - 1; stack > ROOT; stack--) total[parent[stack]] += total[stack];
    return {self, total};
}

/**
 * A wait is a stretch of time up to its tick, of which a filter may pass a part.
 * @param {Profile} profile
 * @param {number} row
 * @param {Filter} filter
 */
function partOfWait({samples, tick}, row, {from, to}) {
    const end = samples.tick[row] + 1;
    const length = Math.max(1, samples.weight[row] / tick);
    const cutOff = Math.max(0, end - to) + (from > 0 ? Math.max(0, from - (end - length)) : 0);
    return Math.max(0, 1 - cutOff / length);
}

/**
 * @param {Profile} profile
 * @param {Filter} filter
 * @param {number} divisor of the weights
 * @returns {Sums}
 */
export function sumStacks(profile, filter, divisor = 1) {
    const rows = profile.samples;
    const samples = new Float64Array(profile.stacks.count);
    const weight = new Float64Array(profile.stacks.count);
    for (let i = 0; i < rows.count; i++) {
        if (rows.tick[i] >= filter.from && (filter.threads.size === 0 || filter.threads.has(rows.thread[i]))) {
            const part = rows.state[i] ? partOfWait(profile, i, filter) : Number(rows.tick[i] < filter.to);
            samples[rows.stack[i]] += part * rows.samples[i];
            weight[rows.stack[i]] += part * rows.weight[i] / divisor;
        }
    }
    return {samples: withTotals(profile, samples), weight: withTotals(profile, weight)};
}

/**
 * A key's total counts a sample once, however often the key is in its stack.
 * @param {Profile} profile
 * @param {Sums} sums of stacks
 * @param {number} keyCount
 * @param {(stack: number) => number} keyOf the key of a stack's innermost frame, or NO_KEY
 * @returns {Sums}
 */
export function sumByKey(profile, {samples, weight}, keyCount, keyOf) {
    const metric = () => ({self: new Float64Array(keyCount), total: new Float64Array(keyCount)});
    const result = {samples: metric(), weight: metric()};
    const countedUpTo = new Uint32Array(keyCount);
    const {count, end} = profile.stacks;
    for (let stack = ROOT + 1; stack < count; stack++) {
        const key = samples.total[stack] > 0 ? keyOf(stack) : NO_KEY;
        if (key === NO_KEY) continue;
        result.samples.self[key] += samples.self[stack];
        result.weight.self[key] += weight.self[stack];
        if (stack >= countedUpTo[key]) {
            countedUpTo[key] = end[stack];
            result.samples.total[key] += samples.total[stack];
            result.weight.total[key] += weight.total[stack];
        }
    }
    return result;
}

/**
 * @param {Profile} profile
 * @param {Sums} sums of stacks
 */
export function sumFunctions(profile, sums) {
    const fn = profile.stacks.fn;
    return sumByKey(profile, sums, profile.functions.length, (stack) => fn[stack]);
}

/**
 * The keys that have samples.
 * @param {Sums} sums
 */
export function keysWithSamples(sums) {
    const total = sums.samples.total;
    return [...total.keys()].filter((key) => total[key] > 0);
}

/**
 * For each stack, whether any of its frames lies in a marked function.
 * @param {Profile} profile
 * @param {Uint8Array} marked for each function
 */
export function stacksThrough(profile, marked) {
    const {count, fn, parent} = profile.stacks;
    const through = new Uint8Array(count);
    for (let stack = ROOT + 1; stack < count; stack++) through[stack] = through[parent[stack]] | marked[fn[stack]];
    return through;
}
