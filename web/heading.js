// The top of the page: what was profiled, the findings, and in a comparison the choice of a side.
import {byId, fill, make, setPressed} from "./dom.js";
import {NEW, OLD} from "./state.js";

/** @param {Finding} finding */
function showFinding({id, message, consequence, fix}) {
    const remark = (/** @type {string} */ label, /** @type {string} */ text) =>
        text ? make("p", "", make("span", "faint", label), text) : "";
    const summary = make("summary", "", message, " ", make("code", "", id));
    return make("details", "finding", summary, remark("so: ", consequence), remark("fix: ", fix));
}

/** @param {import("./state.js").State} state */
function startSides(state) {
    byId("sides").hidden = byId("legend").hidden = false;
    for (const side of [OLD, NEW]) {
        const button = byId(side === OLD ? "old-side" : "new-side");
        button.addEventListener("click", () => state.setFilter({threads: new Set([side])}));
        state.watch(["filter"], () => setPressed(button, state.side === side));
    }
}

/** @param {import("./state.js").State} state */
export function showHeading(state) {
    const {title, facts, findings} = state.profile;
    document.title = `${title} – wisprof`;
    byId("title").textContent = byId("title").title = title;
    fill(byId("facts"), facts.map(({label, value}) => make("div", "", make("dt", "", label), make("dd", "", value))));
    fill(byId("findings"), findings.map(showFinding));
    if (state.compared) startSides(state);
}
