// The tree of functions that a flame graph shows. A branch is made when it is first wide enough to see.
import {ROOT} from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./sums.js").Metric} Metric */
/** @typedef {import("./sums.js").Sums} Sums */

/**
 * @typedef {object} Branch
 * @property {number} fn
 * @property {?Branch} parent
 * @property {number} weight
 * @property {number[]} frames the stacks whose innermost frame it stands for
 * @property {number[]} leaves when inverted: the sampled stack that each frame was reached from
 * @property {?Branch[]} children
 */

export class CallTree {
    /**
     * @param {Profile} profile
     * @param {Sums} sums
     * @param {boolean} isInverted whether the sampled functions come first, with their callers under them
     */
    constructor(profile, sums, isInverted) {
        this.stacks = profile.stacks;
        this.isSampled = profile.isSampled;
        this.sums = sums;
        this.isInverted = isInverted;
        /** @type {Branch} */
        this.root =
            {fn: ROOT, parent: null, weight: sums.weight.total[ROOT], frames: [ROOT], leaves: [], children: null};
    }

    /**
     * How much of a metric lies in a branch.
     * @param {Branch} branch
     * @param {Metric} metric
     */
    total(branch, metric) {
        if (this.isInverted && branch.parent) return branch.leaves.reduce((sum, stack) => sum + metric.self[stack], 0);
        return branch.frames.reduce((sum, stack) => sum + metric.total[stack], 0);
    }

    /**
     * Hottest first.
     * @param {Branch} parent
     */
    children(parent) {
        if (parent.children) return parent.children;
        /** @type {Map<number, Branch>} */
        const byFunction = new Map();
        const childFor = (/** @type {number} */ frame) => {
            const fn = this.stacks.fn[frame];
            let child = byFunction.get(fn);
            if (!child) {
                child = {fn, parent, weight: 0, frames: [], leaves: [], children: null};
                byFunction.set(fn, child);
            }
            child.frames.push(frame);
            return child;
        };
        if (this.isInverted)
            this.addCallers(parent, childFor);
        else
            this.addCallees(parent, childFor);
        const children = [...byFunction.values()];
        for (const child of children) child.weight = this.total(child, this.sums.weight);
        parent.children = children.sort((a, b) => b.weight - a.weight || a.fn - b.fn);
        return children;
    }

    /**
     * @param {Branch} branch
     * @param {(frame: number) => Branch} childFor
     */
    addCallees(branch, childFor) {
        const end = this.stacks.end;
        for (const frame of branch.frames) {
            for (let callee = frame + 1; callee < end[frame]; callee = end[callee]) childFor(callee);
        }
    }

    /**
     * @param {Branch} branch
     * @param {(frame: number) => Branch} childFor
     */
    addCallers(branch, childFor) {
        const {count, parent} = this.stacks;
        if (!branch.parent) {
            for (let stack = ROOT + 1; stack < count; stack++) {
                if (this.isSampled[stack]) childFor(stack).leaves.push(stack);
            }
            return;
        }
        branch.frames.forEach((frame, i) => {
            if (parent[frame] !== ROOT) childFor(parent[frame]).leaves.push(branch.leaves[i]);
        });
    }

    /**
     * Follows functions down from the root, as far as they have any weight.
     * @param {number[]} path
     */
    follow(path) {
        let branch = this.root;
        for (const fn of path) {
            const next = this.children(branch).find((child) => child.fn === fn && child.weight > 0);
            if (!next) break;
            branch = next;
        }
        return branch;
    }
}

/**
 * The branches from the root down to this one.
 * @param {Branch} branch
 */
export function lineage(branch) {
    const branches = [branch];
    for (let above = branch.parent; above; above = above.parent) branches.push(above);
    return branches.reverse();
}

/**
 * What `follow` takes to find the like of a branch in another tree.
 * @param {Branch} branch
 */
export function pathOf(branch) {
    return lineage(branch).slice(1).map((step) => step.fn);
}
