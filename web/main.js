// Starts the page. The build joins all modules into one script, with this one last.
import {startDetails} from "./details.js";
import {byId} from "./dom.js";
import {FlameGraph} from "./flame.js";
import {showHeading} from "./heading.js";
import {decodeProfile} from "./profile.js";
import {startSearch} from "./search.js";
import {startSource} from "./source.js";
import {State} from "./state.js";
import {FunctionTable} from "./table.js";
import {startTheme} from "./theme.js";
import {Timeline} from "./timeline.js";
import {startWaits} from "./waits.js";

/** @param {State} state */
function watchSize(state) {
    const flame = byId("flame");
    const measure = () => `${flame.clientWidth} ${flame.clientHeight} ${devicePixelRatio}`;
    let size = measure();
    const observer = new ResizeObserver(() => requestAnimationFrame(() => {
                                            if (size !== measure()) state.announce("look");
                                            size = measure();
                                        }));
    observer.observe(flame);
}

function startPage() {
    const state = new State(decodeProfile(JSON.parse(byId("data").textContent || "")));
    startTheme(() => state.announce("look"));
    byId("page").hidden = false;
    showHeading(state);
    new FunctionTable(state);
    startSearch(state);
    startDetails(state);
    startSource(state);
    if (!state.compared) new Timeline(state);
    startWaits(state);
    new FlameGraph(state);
    watchSize(state);
}

startPage();
