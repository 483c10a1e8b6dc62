// The chosen function: its figures, who calls it, and what it calls.
import {barCell, byId, fill, functionRow, make, makeRowsChoosable} from "./dom.js";
import {counted, describeWeight, formatCount, formatShare} from "./format.js";
import {ROOT} from "./profile.js";
import {keysWithSamples, NO_KEY, sumByKey} from "./sums.js";
import {nameCell} from "./theme.js";

/** @typedef {import("./state.js").State} State */

const MOST_NEIGHBOURS = 200;

/**
 * @param {State} state
 * @param {string} id of the table's body
 * @param {(stack: number) => number} neighbourAt the other function of the call that made this frame, or NO_KEY
 */
function showNeighbours(state, id, neighbourAt) {
    const {profile, weight} = state;
    const sums = sumByKey(profile, state.sums, profile.functions.length, neighbourAt);
    const total = sums.weight.total;
    const neighbours = keysWithSamples(sums).sort((a, b) => total[b] - total[a]);
    const rows =
        neighbours.slice(0, MOST_NEIGHBOURS)
            .map((fn, i) => functionRow(fn, i === 0, [
                     barCell(formatShare(total[fn], weight), total[fn] / state.functionSums.weight.total[state.chosen]),
                     make("td", "number faint", formatCount(sums.samples.total[fn])),
                     nameCell(profile.functions[fn]),
                 ]));
    if (neighbours.length !== rows.length || rows.length === 0) {
        const rest =
            make("td", "faint", rows.length ? `and ${formatCount(neighbours.length - rows.length)} more` : "none");
        rest.colSpan = rows.length ? rows[0].cells.length : 1;
        rows.push(make("tr", "", rest));
    }
    fill(byId(id), rows);
}

/** @param {State} state */
function showFigures({profile, chosen, functionSums: {samples, weight}, weight: whole}) {
    const describe = (/** @type {"self" | "total"} */ part) => {
        const amount = weight[part][chosen];
        const rest = `${describeWeight(profile, amount)} · ${counted(samples[part][chosen], "sample")}`;
        return make("span", "", `${part} `, make("b", "", formatShare(amount, whole)), ` · ${rest}`);
    };
    byId("chosen-name").textContent = profile.functions[chosen].name;
    byId("chosen-image").textContent = profile.functions[chosen].image;
    fill(byId("chosen-figures"), [describe("self"), describe("total")]);
}

/** @param {State} state */
export function startDetails(state) {
    for (const id of ["callers", "callees"]) {
        makeRowsChoosable(byId(id), (fn) => {
            state.choose(fn);
            const first = byId(id).querySelector("tr");
            (first && first.dataset.fn ? first : byId("chosen-name")).focus({preventScroll: true});
        });
    }
    state.watch(["filter", "choice"], () => {
        const {fn, parent} = state.profile.stacks;
        const chosen = state.chosen;
        // A function's calls of itself tell nothing, and are passed over.
        const other = (/** @type {number} */ stack) => stack === ROOT || fn[stack] === chosen ? NO_KEY : fn[stack];
        showFigures(state);
        showNeighbours(state, "callers", (stack) => fn[stack] === chosen ? other(parent[stack]) : NO_KEY);
        showNeighbours(state, "callees", (stack) => fn[parent[stack]] === chosen ? other(stack) : NO_KEY);
    });
}
