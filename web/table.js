// The sortable table of functions.
import {barCell, byId, fill, functionRow, make, makeRowsChoosable} from "./dom.js";
import {counted, formatChange, formatCount, formatShare, formatWeight} from "./format.js";
import {ROOT} from "./profile.js";
import {keysWithSamples} from "./sums.js";
import {nameCell} from "./theme.js";

/** @typedef {import("./state.js").State} State */
/**
 * @typedef {object} TableColumn
 * @property {string} title
 * @property {string} className `number` sorts downwards first; `optional` goes in a narrow window
 * @property {(fn: number) => number | string} key
 * @property {(fn: number) => HTMLElement} cell
 */

const ROWS_AT_FIRST = 100;

/**
 * @param {State} state
 * @returns {TableColumn[]}
 */
function nameColumns({profile: {functions}}) {
    return [
        {title: "Function", className: "", key: (fn) => functions[fn].name, cell: (fn) => nameCell(functions[fn])},
        {
            title: "Image",
            className: "image optional",
            key: (fn) => functions[fn].image,
            cell: (fn) => make("td", "image optional faint", functions[fn].image),
        },
    ];
}

/**
 * @param {string} title
 * @param {(fn: number) => number} key
 * @param {(value: number) => string} format
 * @param {string} className
 * @returns {TableColumn}
 */
function numberColumn(title, key, format, className = "number optional") {
    return {title, className, key, cell: (fn) => make("td", className, format(key(fn)))};
}

/** @param {State} state */
function profileColumns(state) {
    const share = (/** @type {string} */ title, /** @type {"self" | "total"} */ part) => {
        const key = (/** @type {number} */ fn) => state.functionSums.weight[part][fn];
        const cell = (/** @type {number} */ fn) => barCell(formatShare(key(fn), state.weight), key(fn) / state.weight);
        return {title, className: "number", key, cell};
    };
    const profile = state.profile;
    return [
        share("Self", "self"),
        share("Total", "total"),
        numberColumn(
            profile.isTime ? "Self time" : "Events", (fn) => state.functionSums.weight.self[fn],
            (weight) => formatWeight(profile, weight), profile.isTime ? undefined : "number optional wide"),
        numberColumn("Samples", (fn) => state.functionSums.samples.self[fn], formatCount),
    ];
}

/**
 * @param {State} state
 * @param {NonNullable<State["compared"]>} compared
 */
function comparisonColumns({profile}, {changes}) {
    const changeOf = (/** @type {number} */ fn) => changes.get(fn) || {old: 0, new: 0, significant: false};
    const difference = (/** @type {number} */ fn) => changeOf(fn).new - changeOf(fn).old;
    const verdict = (/** @type {number} */ fn) =>
        changeOf(fn).significant ? (difference(fn) > 0 ? "grew" : "shrank") : "noise";
    const format = (/** @type {number} */ weight) => formatWeight(profile, weight);
    const width = profile.isTime ? "" : " wide";
    return [
        {
            title: "Change",
            className: `number change${width}`,
            key: (/** @type {number} */ fn) =>
                Math.abs(difference(fn)) * (changeOf(fn).significant ? 1 : Number.EPSILON),
            cell: (/** @type {number} */ fn) =>
                make("td", `number ${verdict(fn)}`, formatChange(profile, difference(fn))),
        },
        {
            title: "Verdict",
            className: "verdict",
            key: verdict,
            cell: (/** @type {number} */ fn) => make("td", verdict(fn), verdict(fn)),
        },
        numberColumn("Old", (fn) => changeOf(fn).old, format, `number optional${width}`),
        numberColumn("New", (fn) => changeOf(fn).new, format, `number optional${width}`),
    ];
}

export class FunctionTable {
    /** @param {State} state */
    constructor(state) {
        this.state = state;
        const figures = state.compared ? comparisonColumns(state, state.compared) : profileColumns(state);
        /** @type {TableColumn[]} */
        this.columns = [...figures, ...nameColumns(state)];
        this.sorting = this.columns[0];
        this.isAscending = false;
        this.limit = ROWS_AT_FIRST;
        this.body = byId("rows");
        this.headings = this.columns.map((column) => this.makeHeading(column));

        fill(byId("headings"), this.headings);
        makeRowsChoosable(this.body, (fn) => state.choose(fn));
        byId("more-rows").addEventListener("click", () => {
            this.limit *= 10;
            this.show();
        });
        state.chosen = this.sortedFunctions()[0] || ROOT;
        state.watch(["filter", "search"], () => this.show());
        state.watch(["choice"], () => this.markChosen());
    }

    /** @param {TableColumn} column */
    makeHeading(column) {
        const button = make("button", "", column.title);
        button.addEventListener("click", () => {
            this.isAscending = column === this.sorting ? !this.isAscending : !column.className.includes("number");
            this.sorting = column;
            this.show();
        });
        return make("th", column.className, button);
    }

    sortedFunctions() {
        const {compared, functionSums, matches, profile} = this.state;
        const listed = compared ? [...profile.functions.keys()].slice(ROOT + 1) : keysWithSamples(functionSums);
        const total = functionSums.weight.total;
        const direction = this.isAscending ? 1 : -1;
        return listed.filter((fn) => !matches || matches[fn])
            .map((fn) => ({fn, key: this.sorting.key(fn)}))
            .sort((a, b) => direction * (Number(a.key > b.key) - Number(a.key < b.key)) || total[b.fn] - total[a.fn])
            .map((row) => row.fn);
    }

    show() {
        const functions = this.sortedFunctions();
        const rowOf = (/** @type {number} */ fn, /** @type {number} */ i) =>
            functionRow(fn, i === 0, this.columns.map((column) => column.cell(fn)));
        fill(this.body, functions.slice(0, this.limit).map(rowOf));
        this.markChosen();
        const order = this.isAscending ? "ascending" : "descending";
        this.headings.forEach(
            (heading, i) => heading.setAttribute("aria-sort", this.columns[i] === this.sorting ? order : "none"));
        byId("row-count").textContent = formatCount(functions.length);
        byId("more-rows").hidden = functions.length <= this.limit;
        byId("more-rows").textContent = `Show more (${counted(functions.length - this.limit, "row")} left)`;
    }

    markChosen() {
        for (const row of this.body.querySelectorAll("tr"))
            row.classList.toggle("chosen", row.dataset.fn === String(this.state.chosen));
    }
}
