// Numbers as text.

/** @typedef {import("./profile.js").Profile} Profile */

export const NS_PER_SECOND = 1e9;
export const STATE_NAMES = ["running", "runnable", "blocked"];

/** @param {number} count */
export function formatCount(count) {
    return Math.round(count).toString().replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
    return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
    const percent = whole > 0 ? 100 * part / whole : 0;
    return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
    const units = ["ns", "µs", "ms", "s"];
    let value = nanoseconds;
    for (; value >= 999.5 && units.length > 1; value /= 1000) units.shift();
    return value === 0 ? "0" : `${value >= 99.95 ? formatCount(value) : value.toPrecision(3)} ${units[0]}`;
}

/** @param {Profile} profile */
function weighsShares({comparison}) {
    return Boolean(comparison && comparison.isByShare);
}

/**
 * @param {Profile} profile
 * @param {number} weight
 */
export function formatWeight(profile, weight) {
    if (weighsShares(profile)) return formatShare(weight, 1);
    return profile.isTime ? formatDuration(weight) : formatCount(weight);
}

/**
 * With what it counts, where the unit does not say so.
 * @param {Profile} profile
 * @param {number} weight
 */
export function describeWeight(profile, weight) {
    return formatWeight(profile, weight) + (profile.isTime || weighsShares(profile) ? "" : ` ${profile.event}`);
}

/**
 * @param {Profile} profile
 * @param {number} change
 */
export function formatChange(profile, change) {
    return (change > 0 ? "+" : change < 0 ? "−" : "") + formatWeight(profile, Math.abs(change));
}

/**
 * Exactly, as --time takes it.
 * @param {Profile} profile
 * @param {number} tick
 */
export function formatSeconds(profile, tick) {
    return (tick * profile.tick / NS_PER_SECOND).toFixed(9).replace(/\.?0+$/, "");
}

/**
 * As the journal shows it, in the reader's time zone.
 * @param {number} nanoseconds since 1970
 */
function formatDate(nanoseconds) {
    const [, month, day, , time] = new Date(nanoseconds / 1e6).toString().split(" ");
    return `${month} ${day} ${time}.${String(Math.floor(nanoseconds % NS_PER_SECOND / 1e3)).padStart(6, "0")}`;
}

/**
 * By each clock that the recording is tied to.
 * @param {StoredHistory} history
 * @param {number} time
 */
export function describeTime({clocks}, time) {
    const seconds = (/** @type {number} */ origin) => ((origin + time) / NS_PER_SECOND).toFixed(6);
    return [
        `at ${seconds(0)} s`,
        ...(clocks.kernel === undefined ? [] : [`kernel log [${seconds(clocks.kernel)}]`]),
        ...(clocks.journal === undefined ? [] : [`journal ${formatDate(clocks.journal + time)}`]),
    ].join(" · ");
}
