// Where the boxes of a flame graph lie, and how they are painted.
import {lineage} from "./tree.js";

/** @typedef {import("./tree.js").Branch} Branch */
/**
 * `slivers` is the stretch under it of children that are too narrow for boxes of their own.
 * @typedef {{branch: Branch, depth: number, x: number, width: number, slivers?: {x: number, width: number}}} Box
 */

export const ROW_HEIGHT = 20;
const NARROWEST_BOX = 0.75;
const NARROWEST_LABEL = 28;
const LABEL_MARGIN = 5;
const ROUNDING = 3;
const LONGEST_NAME_TO_SHORTEN = 4000;

/**
 * The boxes of each row, from left to right. The zoomed branch and those above it fill the width.
 * @param {import("./tree.js").CallTree} tree
 * @param {Branch} zoomed
 * @param {number} width
 * @returns {Box[][]}
 */
export function layOut(tree, zoomed, width) {
    /** @type {Box[][]} */
    const rows = lineage(zoomed).map((branch, depth) => [{branch, depth, x: 0, width}]);
    const scale = zoomed.weight > 0 ? width / zoomed.weight : 0;
    for (;;) {
        const parents = rows[rows.length - 1];
        const row = parents.flatMap((parent) => placeChildren(parent, tree.children(parent.branch), scale));
        if (row.length === 0 && !parents.some((parent) => parent.slivers)) return rows;
        rows.push(row);
    }
}

/**
 * Returns their boxes, and sets the parent's slivers.
 * @param {Box} parent
 * @param {Branch[]} children hottest first
 * @param {number} scale pixels for a unit of weight
 */
function placeChildren(parent, children, scale) {
    /** @type {Box[]} */
    const boxes = [];
    const rest = {x: parent.x, width: 0};
    for (const branch of children) {
        const width = branch.weight * scale;
        if (width < NARROWEST_BOX) {
            rest.width += width;
        } else {
            boxes.push({branch, depth: parent.depth + 1, x: rest.x, width});
            rest.x += width;
        }
    }
    if (rest.width >= NARROWEST_BOX) parent.slivers = rest;
    return boxes;
}

/**
 * Ever shorter ways to say a C++ or Rust name: without what is in brackets, then without its outer scopes.
 * @param {string} name
 */
function shorterNames(name) {
    if (!name.includes("::") || name.includes("operator")) return [name];
    const innermostBrackets = /<[^<>()]*>|\([^<>()]*\)/g;
    let bare = name.slice(0, LONGEST_NAME_TO_SHORTEN).replace(/ const$/, "");
    for (let before = ""; bare !== before; bare = bare.replace(innermostBrackets, "")) before = bare;
    const scopes = bare.split("::").filter(Boolean);
    return [name, ...scopes.map((_, first) => (first ? "…::" : "") + scopes.slice(first).join("::"))];
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} room
 */
function labelFor(context, name, room) {
    const names = shorterNames(name);
    const fitting = names.find((text) => text.length <= room && context.measureText(text).width <= room);
    return fitting || clipText(context, names[names.length - 1].replace(/^…::/, ""), room);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 */
function clipText(context, text, room) {
    let kept = text.slice(0, room);  // no character is narrower than a pixel
    let width = context.measureText(kept).width;
    if (width <= room) return kept;
    while (width > room && kept) {
        kept = kept.slice(0, Math.min(kept.length - 1, kept.length * room / width)).replace(/[\ud800-\udbff]$/, "");
        width = context.measureText(`${kept}…`).width;
    }
    return `${kept}…`;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 */
export function traceBox(context, {depth, x, width}) {
    const inner = width - Math.min(1, width / 4);
    context.beginPath();
    if (context.roundRect && width > 2 * ROUNDING)
        context.roundRect(x, depth * ROW_HEIGHT, inner, ROW_HEIGHT - 1, ROUNDING);
    else
        context.rect(x, depth * ROW_HEIGHT, inner, ROW_HEIGHT - 1);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {{name: string, colour: string, ink: string}} look
 */
export function paintBox(context, box, {name, colour, ink}) {
    context.fillStyle = colour;
    traceBox(context, box);
    context.fill();
    if (box.width < NARROWEST_LABEL) return;
    context.fillStyle = ink;
    const label = labelFor(context, name, box.width - 2 * LABEL_MARGIN);
    context.fillText(label, box.x + LABEL_MARGIN, (box.depth + 0.5) * ROW_HEIGHT);
}

/**
 * Without this, their time would pass for the parent's own.
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {string} colour
 */
export function paintSlivers(context, {slivers, depth}, colour) {
    context.fillStyle = colour;
    if (slivers) context.fillRect(slivers.x, (depth + 1) * ROW_HEIGHT, slivers.width, ROW_HEIGHT / 3);
}
