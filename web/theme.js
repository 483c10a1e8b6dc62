// Light and dark, and the colours of canvases, which come from the style sheet.
import {byId, make} from "./dom.js";

const GREW_HUE = 4;
const SHRANK_HUE = 212;

export function readTheme() {
    const style = getComputedStyle(document.documentElement);
    const value = (/** @type {string} */ name) => style.getPropertyValue(name).trim();
    return {
        text: value("--text"),
        faint: value("--faint"),
        line: value("--line"),
        accent: value("--accent"),
        activity: value("--activity"),
        runnable: value("--runnable"),
        blocked: value("--blocked"),
        neutral: value("--neutral"),
        dimmed: value("--dimmed"),
        ink: value("--ink"),
        font: style.fontFamily,
        boxTone: value("--box-tone"),
        weakChange: Number(value("--weak-change")),
        strongChange: Number(value("--strong-change")),
    };
}

/** @typedef {ReturnType<typeof readTheme>} Theme */

/**
 * @param {Theme} theme
 * @param {StoredFunction} fn
 */
export function functionColour(theme, fn) {
    return fn.hue === undefined ? theme.neutral : `hsl(${fn.hue} ${theme.boxTone})`;
}

/**
 * @param {Theme} theme
 * @param {number} change from -1 to 1
 */
export function changeColour(theme, change) {
    if (change === 0) return theme.neutral;
    const strength = Math.sqrt(Math.min(Math.abs(change), 1));
    const lightness = theme.weakChange + (theme.strongChange - theme.weakChange) * strength;
    return `hsl(${change > 0 ? GREW_HUE : SHRANK_HUE} ${30 + 50 * strength}% ${lightness}%)`;
}

/**
 * A cell with a function's name, after a patch of its colour.
 * @param {StoredFunction} fn
 */
export function nameCell(fn) {
    const patch = make("i", "patch");
    if (fn.hue !== undefined) patch.style.background = `hsl(${fn.hue} var(--box-tone))`;
    const cell = make("td", "name", patch, fn.name);
    cell.title = fn.name;
    return cell;
}

/**
 * Follows the system's choice until the button is used.
 * @param {() => void} onChange
 */
export function startTheme(onChange) {
    const root = document.documentElement;
    const system = matchMedia("(prefers-color-scheme: dark)");
    const apply = (/** @type {boolean} */ isDark) => {
        root.dataset.theme = isDark ? "dark" : "light";
        byId("theme").textContent = isDark ? "Light" : "Dark";
    };
    apply(system.matches);
    system.addEventListener("change", () => {
        apply(system.matches);
        onChange();
    });
    byId("theme").addEventListener("click", () => {
        apply(root.dataset.theme !== "dark");
        onChange();
    });
}
