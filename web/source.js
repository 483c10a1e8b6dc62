// The source lines of the chosen function, with the share of each.
import {barCell, byId, fill, make} from "./dom.js";
import {counted, formatShare} from "./format.js";
import {keysWithSamples, NO_KEY, sumByKey} from "./sums.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./sums.js").Sums} Sums */

const UNKNOWN_FILE = 0;
/** As many as src/view/html_sources.c stores. */
const CONTEXT_LINES = 5;

/**
 * @param {StoredFile} file
 * @param {Map<number, number>} placeOfLine
 */
function linesToShow(file, placeOfLine) {
    const lines = new Set(placeOfLine.keys());
    for (const line of placeOfLine.keys()) {
        for (let near = line - CONTEXT_LINES; near <= line + CONTEXT_LINES; near++) {
            if (near in file.text) lines.add(near);
        }
    }
    return [...lines].sort((a, b) => a - b);
}

/**
 * @param {State} state
 * @param {Sums} sums of places
 * @param {number | undefined} place
 */
function heatCells(state, sums, place) {
    return /** @type {const} */ (["self", "total"]).map((part) => {
        if (place === undefined || sums.samples[part][place] === 0) return make("td", "number");
        const weight = sums.weight[part][place];
        const cell = barCell(formatShare(weight, state.weight), weight / state.functionSums.weight[part][state.chosen]);
        cell.title = `${part}: ${counted(sums.samples[part][place], "sample")}`;
        return cell;
    });
}

/**
 * @param {State} state
 * @param {Sums} sums of places
 * @param {number[]} places of one file, hottest first
 */
function listing(state, sums, places) {
    const {files, places: {file: fileOf, line: lineOf}} = state.profile;
    const file = files[fileOf[places[0]]];
    const placeOfLine = new Map(places.map((place) => [lineOf[place], place]));
    const rows = linesToShow(file, placeOfLine).map((line, i, lines) => {
        const place = placeOfLine.get(line);
        const row = make("tr", "", ...heatCells(state, sums, place));
        row.append(make("td", "line", line ? String(line) : "?"), make("td", "code", file.text[line] || ""));
        row.classList.toggle("after-gap", i > 0 && lines[i - 1] !== line - 1);
        row.classList.toggle("hottest", place === places[0]);
        return row;
    });
    const heading = make("p", "path", file.path, make("span", "faint", file.note || ""));
    return make("div", "listing", heading, make("table", "", fill(make("tbody", ""), rows)));
}

/** @param {State} state */
function showSource(state) {
    const {stacks, places} = state.profile;
    const sums = sumByKey(
        state.profile, state.sums, places.count,
        (stack) => stacks.fn[stack] === state.chosen ? stacks.place[stack] : NO_KEY);
    const {self, total} = sums.weight;
    const known = keysWithSamples(sums).filter((place) => places.file[place] !== UNKNOWN_FILE);
    known.sort((a, b) => self[b] - self[a] || total[b] - total[a]);
    const files = [...new Set(known.map((place) => places.file[place]))];
    const box = byId("source");
    fill(box, files.map((file) => listing(state, sums, known.filter((place) => places.file[place] === file))));
    byId("no-source").hidden = files.length > 0;
    box.hidden = files.length === 0;

    const hottest = box.querySelector("tr.hottest");
    if (hottest)
        box.scrollTop += hottest.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 2;
}

/** @param {State} state */
export function startSource(state) {
    state.watch(["filter", "choice"], () => showSource(state));
}
