// The search box, and what it found.
import {byId, byIdAs} from "./dom.js";
import {counted, formatShare} from "./format.js";

/**
 * @param {import("./state.js").State} state
 * @param {Uint8Array} matches
 */
function describeMatches(state, matches) {
    const found = state.sumThrough(matches);
    const count = state.functionSums.samples.total.filter((samples, fn) => samples > 0 && matches[fn]).length;
    const figures = [formatShare(found.weight.total[0], state.weight), counted(found.samples.total[0], "sample")];
    return count === 0 ? "no match" : [counted(count, "function"), ...figures].join(" · ");
}

/** @param {import("./state.js").State} state */
export function startSearch(state) {
    const input = byIdAs("search", HTMLInputElement);
    const result = byId("search-result");
    input.addEventListener("input", () => {
        try {
            state.search(input.value.trim());
        } catch (error) {
            if (!(error instanceof SyntaxError)) throw error;
            state.search("");
            result.textContent = "not a valid regular expression";
        }
    });
    document.addEventListener("keydown", (event) => {
        if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
            event.preventDefault();
            input.focus();
            input.select();
        }
    });
    state.watch(["search", "filter"], () => {
        result.textContent = state.matches ? describeMatches(state, state.matches) : "";
    });
}
