// The flame graph: zoom, the pointer and the keyboard. Its canvas covers only the rows that are scrolled into view.
import {byId, byIdAs, freshContext, make, setPressed} from "./dom.js";
import {layOut, paintBox, paintSlivers, ROW_HEIGHT, traceBox} from "./flame_layout.js";
import {counted, describeWeight, formatChange, formatShare, formatWeight} from "./format.js";
import {changeColour, functionColour, readTheme} from "./theme.js";
import {CallTree, pathOf} from "./tree.js";

/** @typedef {import("./tree.js").Branch} Branch */
/** @typedef {import("./flame_layout.js").Box} Box */

const ABOVE_ZOOM = 0.7;
/** Of sampling noise, for a change to colour one box: a function may have changed, but not on every path. */
const LEAST_DEVIATIONS = 2;

export class FlameGraph {
    /** @param {import("./state.js").State} state */
    constructor(state) {
        this.state = state;
        this.window = byId("flame");
        this.canvas = byIdAs("flame-canvas", HTMLCanvasElement);
        this.tree = new CallTree(state.profile, state.sums, false);
        this.zoomed = this.tree.root;
        /** The branch that the keys move, and the one under the pointer. */
        this.cursor = this.tree.root;
        /** @type {?Branch} */
        this.hovered = null;
        /** @type {Box[][]} */
        this.rows = [];
        /** The window only grows, so that a zoom moves nothing else. */
        this.mostRows = 0;

        this.listen();
        state.watch(["filter"], () => this.regrow(this.tree.isInverted, pathOf(this.zoomed)));
        state.listen(["look"], () => this.arrange());
        state.listen(["search", "choice"], () => this.paint());
    }

    listen() {
        byId("top-down").addEventListener("click", () => this.regrow(false, []));
        byId("inverted").addEventListener("click", () => this.regrow(true, []));
        byId("unzoom").addEventListener("click", () => this.zoom(this.tree.root));
        this.window.addEventListener("scroll", () => this.paint());
        this.window.addEventListener("focus", () => this.paint());
        this.window.addEventListener("blur", () => this.paint());
        this.window.addEventListener("keydown", (event) => this.takeKey(event));
        this.canvas.addEventListener("pointermove", (event) => this.hover(this.branchAt(event)));
        this.canvas.addEventListener("pointerleave", () => this.hover(null));
        this.canvas.addEventListener("click", (event) => {
            const branch = this.branchAt(event);
            if (branch) this.open(branch);
        });
    }

    /**
     * @param {boolean} isInverted
     * @param {number[]} zoomPath
     */
    regrow(isInverted, zoomPath) {
        if (isInverted !== this.tree.isInverted) this.window.scrollTop = 0;
        this.tree = new CallTree(this.state.profile, this.state.sums, isInverted);
        setPressed(byId("top-down"), !isInverted);
        setPressed(byId("inverted"), isInverted);
        this.zoom(this.tree.follow(zoomPath));
    }

    /** @param {Branch} branch */
    zoom(branch) {
        this.zoomed = this.cursor = branch;
        this.hovered = null;
        byIdAs("unzoom", HTMLButtonElement).disabled = !branch.parent;
        this.arrange();
        this.describe(branch);
    }

    /** @param {Branch} branch */
    open(branch) {
        this.zoom(branch);
        if (branch.parent) this.state.choose(branch.fn);
    }

    arrange() {
        this.rows = layOut(this.tree, this.zoomed, this.window.clientWidth);
        this.mostRows = Math.max(this.mostRows, this.rows.length);
        this.window.style.setProperty("--content", `${this.mostRows * ROW_HEIGHT}px`);
        byId("flame-extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
        this.paint();
    }

    /** @param {MouseEvent} event */
    branchAt({offsetX, offsetY}) {
        const row = this.rows[Math.floor((offsetY + this.window.scrollTop) / ROW_HEIGHT)] || [];
        const box = row.find(({x, width}) => offsetX >= x && offsetX < x + width);
        return box ? box.branch : null;
    }

    /** @param {?Branch} branch */
    hover(branch) {
        if (branch === this.hovered) return;
        this.hovered = branch;
        this.canvas.style.cursor = branch ? "pointer" : "";
        this.describe(branch || this.cursor);
        this.paint();
    }

    /**
     * Where an arrow key leads from the cursor.
     * @param {string} key
     * @returns {Box | undefined}
     */
    neighbour(key) {
        const depth = pathOf(this.cursor).length;
        const row = (/** @type {number} */ offset) => this.rows[depth + offset] || [];
        if (key === "ArrowUp") return row(-1).find((box) => box.branch === this.cursor.parent);
        if (key === "ArrowDown") return row(1).find((box) => box.branch.parent === this.cursor);
        return row(0)[row(0).findIndex((box) => box.branch === this.cursor) + (key === "ArrowLeft" ? -1 : 1)];
    }

    /** @param {KeyboardEvent} event */
    takeKey(event) {
        if (event.altKey || event.ctrlKey || event.metaKey) return;
        if (event.key.startsWith("Arrow"))
            this.moveCursor(this.neighbour(event.key));
        else if (event.key === "Enter" || event.key === " ")
            this.open(this.cursor);
        else if (event.key === "Escape")
            this.zoom(this.tree.root);
        else
            return;
        event.preventDefault();
    }

    /** @param {Box | undefined} box */
    moveCursor(box) {
        if (!box) return;
        this.cursor = box.branch;
        const top = box.depth * ROW_HEIGHT;
        const {scrollTop, clientHeight} = this.window;
        this.window.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
        this.describe(box.branch);
        this.paint();
    }

    /** @param {Branch} branch */
    describe(branch) {
        const {profile, sums, compared, weight} = this.state;
        const {name, image} = profile.functions[branch.fn];
        const figures = [formatShare(branch.weight, weight), describeWeight(profile, branch.weight)];
        if (compared) {
            const [before, after] = compared.sides.map((side) => this.tree.total(branch, side.weight));
            figures[1] = `${formatWeight(profile, before)} → ${describeWeight(profile, after)}`;
            figures.push(formatChange(profile, after - before));
        }
        figures.push(counted(this.tree.total(branch, sums.samples), "sample"));
        byId("flame-status")
            .replaceChildren(
                make("b", "name", name), make("span", "faint", image), make("span", "figures", figures.join(" · ")));
    }

    /**
     * @param {import("./theme.js").Theme} theme
     * @param {Branch} branch
     */
    colourOf(theme, branch) {
        const {compared, profile} = this.state;
        if (!compared) return functionColour(theme, profile.functions[branch.fn]);
        const weights = compared.sides.map((side) => this.tree.total(branch, side.weight));
        const samples = compared.sides.map((side) => this.tree.total(branch, side.samples));
        const noise = Math.hypot(...weights.map((weight, side) => weight / Math.sqrt(samples[side] || 1)));
        const change = this.tree.total(branch, compared.change);
        return changeColour(theme, Math.abs(change) > LEAST_DEVIATIONS * noise ? change / Math.max(...weights) : 0);
    }

    paint() {
        const {clientWidth, scrollTop} = this.window;
        const height = Math.min(this.window.clientHeight, this.rows.length * ROW_HEIGHT);
        const theme = readTheme();
        const context = freshContext(this.canvas, clientWidth, height);
        this.canvas.style.height = `${height}px`;
        context.translate(0, -scrollTop);
        context.font = `12px ${theme.font}`;
        context.textBaseline = "middle";

        const {matches, profile} = this.state;
        const zoomDepth = pathOf(this.zoomed).length;
        const boxes =
            this.rows.slice(Math.max(0, scrollTop / ROW_HEIGHT - 1), (scrollTop + height) / ROW_HEIGHT + 1).flat();
        for (const box of boxes) {
            const fn = box.branch.fn;
            const name = profile.functions[fn].name;
            context.globalAlpha = box.depth < zoomDepth ? ABOVE_ZOOM : 1;
            if (matches && !matches[fn])
                paintBox(context, box, {name, colour: theme.dimmed, ink: theme.faint});
            else
                paintBox(context, box, {name, colour: this.colourOf(theme, box.branch), ink: theme.ink});
            paintSlivers(context, box, theme.neutral);
        }
        context.globalAlpha = 1;
        this.outline(context, theme, boxes);
    }

    /**
     * Marks the chosen function wherever it is, and more strongly the box that is pointed at.
     * @param {CanvasRenderingContext2D} context
     * @param {import("./theme.js").Theme} theme
     * @param {Box[]} boxes
     */
    outline(context, theme, boxes) {
        const cursor = this.window.matches(":focus-visible") ? this.cursor : null;
        for (const box of boxes) {
            const isPointedAt = box.branch === cursor || box.branch === this.hovered;
            if (isPointedAt || (box.branch.fn === this.state.chosen && box.width > ROW_HEIGHT / 2)) {
                context.strokeStyle = isPointedAt ? theme.text : theme.accent;
                context.lineWidth = isPointedAt ? 2 : 1.5;
                traceBox(context, box);
                context.stroke();
            }
        }
    }
}
