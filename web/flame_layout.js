// Where the boxes of a flame graph lie, and how they are painted.
import {lineage} from "./tree.js";

/** @typedef {import("./tree.js").Branch} Branch */
/** @typedef {{branch: Branch, depth: number, x: number, width: number}} Box */

export const ROW_HEIGHT = 20;
const NARROWEST_BOX = 0.75;
const NARROWEST_LABEL = 28;
const LABEL_MARGIN = 5;
const ROUNDING = 3;

/**
 * The boxes of each row, from left to right. The zoomed branch and those above it fill the width.
 * @param {import("./tree.js").CallTree} tree
 * @param {Branch} zoomed
 * @param {number} width
 * @returns {Box[][]}
 */
export function layOut(tree, zoomed, width) {
    const rows = lineage(zoomed).map((branch, depth) => [{branch, depth, x: 0, width}]);
    const scale = zoomed.weight > 0 ? width / zoomed.weight : 0;
    for (;;) {
        const row = [];
        for (const parent of rows[rows.length - 1]) {
            let x = parent.x;
            for (const branch of tree.children(parent.branch)) {
                const box = {branch, depth: rows.length, x, width: branch.weight * scale};
                if (box.width < NARROWEST_BOX) break;
                row.push(box);
                x += box.width;
            }
        }
        if (row.length === 0) return rows;
        rows.push(row);
    }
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
    const label = clipText(context, name, box.width - 2 * LABEL_MARGIN);
    context.fillText(label, box.x + LABEL_MARGIN, (box.depth + 0.5) * ROW_HEIGHT);
}
