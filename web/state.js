// What the reader has chosen, and the sums that follow from it. Views read it, change it, and listen to it.
import {ROOT} from "./profile.js";
import {sumByKey, sumFunctions, sumStacks, withTotals, NO_KEY} from "./sums.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./sums.js").Filter} Filter */
/** @typedef {"filter" | "search" | "choice" | "wait" | "look"} Topic `look` is the theme and the window's size */

export const OLD = 0;
export const NEW = 1;

/**
 * Plain text matches any part of a name, in either case. Between slashes it is a regular expression.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
function matcherFor(query) {
    if (!/^\/.+\/$/.test(query)) return (name) => name.toLowerCase().includes(query.toLowerCase());
    const pattern = new RegExp(query.slice(1, -1));
    return (name) => pattern.test(name);
}

/**
 * `change` has only the differences of functions that `wisprof diff` found to be beyond noise.
 * @param {Profile} profile
 * @param {Comparison} comparison
 */
function compareSides(profile, comparison) {
    const sides = [OLD, NEW].map((side) => {
        const filter = {from: 0, to: Infinity, threads: new Set([side])};
        const divisor = comparison.isByShare ? sumStacks(profile, filter).weight.total[ROOT] : comparison.runs[side];
        return sumStacks(profile, filter, divisor);
    });
    const changes = new Map(comparison.changes.map((change) => [change.function, change]));
    const significant = new Set(comparison.changes.filter((each) => each.significant).map((each) => each.function));
    const self = sides[NEW].weight.self.map(
        (weight, stack) => significant.has(profile.stacks.fn[stack]) ? weight - sides[OLD].weight.self[stack] : 0);
    return {sides, changes, change: withTotals(profile, self)};
}

export class State {
    /** @param {Profile} profile */
    constructor(profile) {
        this.profile = profile;
        this.compared = profile.comparison ? compareSides(profile, profile.comparison) : null;
        /** @type {Filter} */
        this.filter = {from: 0, to: profile.ticks, threads: new Set(this.compared ? [NEW] : [])};
        this.sums = this.sumFiltered();
        this.functionSums = sumFunctions(profile, this.sums);
        /** @type {?Uint8Array} for each function, during a search */
        this.matches = null;
        this.chosen = ROOT;
        /** An index into the waits, if there are any. */
        this.pickedWait = 0;
        /** @type {{topics: Topic[], listener: () => void}[]} */
        this.listeners = [];
    }

    /** Of all that passes the filter. */
    get weight() {
        return this.sums.weight.total[ROOT];
    }

    get side() {
        return this.filter.threads.has(NEW) ? NEW : OLD;
    }

    /**
     * @param {Topic[]} topics
     * @param {() => void} listener
     */
    listen(topics, listener) {
        this.listeners.push({topics, listener});
    }

    /**
     * Calls the listener now, too.
     * @param {Topic[]} topics
     * @param {() => void} listener
     */
    watch(topics, listener) {
        this.listen(topics, listener);
        listener();
    }

    /** @param {Topic} topic */
    announce(topic) {
        for (const {topics, listener} of this.listeners) {
            if (topics.includes(topic)) listener();
        }
    }

    sumFiltered() {
        return this.compared ? this.compared.sides[this.side] : sumStacks(this.profile, this.filter);
    }

    /** @param {Partial<Filter>} change */
    setFilter(change) {
        this.filter = {...this.filter, ...change};
        this.sums = this.sumFiltered();
        this.functionSums = sumFunctions(this.profile, this.sums);
        this.announce("filter");
    }

    /**
     * Throws a SyntaxError for a bad regular expression.
     * @param {string} query
     */
    search(query) {
        const matches = matcherFor(query);
        const functions = this.profile.functions;
        this.matches = query ? Uint8Array.from(functions, ({name}, fn) => Number(fn !== ROOT && matches(name))) : null;
        this.announce("search");
    }

    /**
     * The samples with any of these functions in their stack, under key 0.
     * @param {Uint8Array} marked
     */
    sumThrough(marked) {
        const fn = this.profile.stacks.fn;
        return sumByKey(this.profile, this.sums, 1, (stack) => marked[fn[stack]] ? 0 : NO_KEY);
    }

    /** @param {number} fn */
    choose(fn) {
        this.chosen = fn;
        this.announce("choice");
    }

    /** @param {number} index */
    pickWait(index) {
        this.pickedWait = index;
        this.announce("wait");
    }
}
