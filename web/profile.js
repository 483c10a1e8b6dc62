// The stored profile as flat arrays. Stacks are numbered depth first, so those under one stack form a range.
import {decodeColumn} from "./columns.js";

export const ROOT = 0;

/** @param {StoredProfile["places"]} stored */
function decodePlaces(stored) {
    const column = (/** @type {Column} */ text) => decodeColumn(text, new Uint32Array(stored.count));
    return {count: stored.count, fn: column(stored.function), file: column(stored.file), line: column(stored.line)};
}

/**
 * `end` is the first stack after all that lie under one.
 * @param {StoredProfile["stacks"]} stored
 * @param {Uint32Array} functionOfPlace
 */
function decodeStacks(stored, functionOfPlace) {
    const count = stored.count;
    const depth = decodeColumn(stored.depth, new Uint32Array(count));
    const place = decodeColumn(stored.place, new Uint32Array(count));
    const fn = new Uint32Array(count);
    const parent = new Uint32Array(count);
    const end = new Uint32Array(count).fill(count);
    for (let stack = 1; stack < count; stack++) {
        let open = stack - 1;
        for (; depth[open] >= depth[stack]; open = parent[open]) end[open] = stack;
        parent[stack] = open;
        fn[stack] = functionOfPlace[place[stack]];
    }
    return {count, place, fn, parent, end};
}

/** @param {StoredProfile["samples"]} stored */
function decodeSamples(stored) {
    const column = (/** @type {Column} */ text) => decodeColumn(text, new Uint32Array(stored.count));
    const amounts = (/** @type {Column} */ text) => decodeColumn(text, new Float64Array(stored.count));
    const tick = column(stored.step);
    for (let i = 1; i < tick.length; i++) tick[i] += tick[i - 1];
    return {
        count: stored.count,
        tick,
        thread: column(stored.thread),
        state: column(stored.state),
        stack: column(stored.stack),
        samples: amounts(stored.samples),
        weight: amounts(stored.weight),
    };
}

/** @param {StoredProfile} stored */
export function decodeProfile(stored) {
    const places = decodePlaces(stored.places);
    const stacks = decodeStacks(stored.stacks, places.fn);
    const samples = decodeSamples(stored.samples);
    const isSampled = new Uint8Array(stacks.count);
    for (let i = 0; i < samples.count; i++) isSampled[samples.stack[i]] = 1;
    return {...stored, places, stacks, samples, isSampled};
}

/** @typedef {ReturnType<typeof decodeProfile>} Profile */
