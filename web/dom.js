// Small helpers over the document. Text only ever enters it as text nodes, so no name can become markup.

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function byIdAs(id, kind) {
    const found = document.getElementById(id);
    if (!(found instanceof kind)) throw new Error(`the page lacks #${id}`);
    return found;
}

/** @param {string} id */
export function byId(id) {
    return byIdAs(id, HTMLElement);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
    const element = document.createElement(tag);
    if (className) element.className = className;
    element.append(...children);
    return element;
}

/**
 * Unlike replaceChildren, it takes any number.
 * @template {HTMLElement} Parent
 * @param {Parent} parent
 * @param {Node[]} children
 */
export function fill(parent, children) {
    const fragment = document.createDocumentFragment();
    for (const child of children) fragment.append(child);
    parent.replaceChildren(fragment);
    return parent;
}

/**
 * A cell with a bar behind its text.
 * @param {string} text
 * @param {number} fraction
 */
export function barCell(text, fraction) {
    const cell = make("td", "number bar", text);
    cell.style.setProperty("--fill", `${100 * (fraction || 0)}%`);
    return cell;
}

/**
 * @param {HTMLElement} button
 * @param {boolean} isPressed
 */
export function setPressed(button, isPressed) {
    button.setAttribute("aria-pressed", String(isPressed));
}

/**
 * A cleared context that draws in CSS pixels, and is sharp on any screen.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshContext(canvas, width, height) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    return context;
}

/**
 * Makes rows choosable by pointer and keyboard, as one stop for the tab key. Their text stays selectable.
 * @param {HTMLElement} body whose rows have `data-fn`
 * @param {(fn: number) => void} choose
 */
export function makeRowsChoosable(body, choose) {
    const rowOf = (/** @type {Event} */ event) => /** @type {HTMLElement} */ (event.target).closest("tr");
    body.addEventListener("click", (event) => {
        const row = rowOf(event);
        if (row && row.dataset.fn && String(getSelection()) === "") choose(Number(row.dataset.fn));
    });
    body.addEventListener("keydown", (event) => {
        const row = rowOf(event);
        if (!row || !["Enter", " ", "ArrowDown", "ArrowUp"].includes(event.key)) return;
        event.preventDefault();
        const next = event.key === "ArrowDown" ? row.nextElementSibling : row.previousElementSibling;
        if (!event.key.startsWith("Arrow"))
            choose(Number(row.dataset.fn));
        else if (next instanceof HTMLElement)
            next.focus();
    });
}

/**
 * A row for makeRowsChoosable.
 * @param {number} fn
 * @param {boolean} isFirst
 * @param {HTMLElement[]} cells
 */
export function functionRow(fn, isFirst, cells) {
    const row = make("tr", "", ...cells);
    row.dataset.fn = String(fn);
    row.tabIndex = isFirst ? 0 : -1;
    return row;
}
