// What src/view/html_data.c stores in the page. Every text is fit to show already. Times are in nanoseconds.

/** Whole numbers as unsigned LEB128, in base64. All columns of one table are equally long. */
type Column = string;

interface StoredFunction {
    name: string;
    image: string;
    /** Of its boxes, in degrees; missing for what is no code. */
    hue?: number;
}

interface StoredFile {
    path: string;
    /** Why it has no text, or why its text is in doubt. */
    note?: string;
    /** The lines near those with samples, by number. */
    text: Record<number, string>;
}

interface StoredThread {
    pid: number;
    tid: number;
    name: string;
    process: string;
}

interface Finding {
    id: string;
    message: string;
    consequence: string;
    fix: string;
}

/** The verdict of `wisprof diff` on one function's own samples. Weights are those of a mean run. */
interface Change {
    function: number;
    old: number;
    new: number;
    significant: boolean;
}

/** In a comparison, thread 0 holds all old runs and thread 1 all new ones. */
interface Comparison {
    /** Whether the runs may have done different work, so that weights count as shares of their run. */
    isByShare: boolean;
    runs: [number, number];
    changes: Change[];
}

/** `thread` is a lane, and each `stack` an index into `waitStacks`. */
interface StoredWait {
    thread: number;
    state: number;
    to: number;
    length: number;
    goesOn?: boolean;
    stack: number;
    /** Who woke it, or held its CPU. */
    by?: {name: string, tid: number, stack: number};
}

interface StoredHistory {
    /** Whether the samples are of waiting as well as of running. */
    isWall: boolean;
    /** The longest of `waitCount`, longest first. */
    waits: StoredWait[];
    waitCount: number;
    /** Each frame is a function and its image, the innermost first. */
    waitStacks: [string, string][][];
    markers: {time: number, text: string}[];
    /** When the recording started, by other clocks. */
    clocks: {kernel?: number, monotonic?: number, journal?: number};
}

interface StoredProfile {
    title: string;
    facts: {label: string, value: string}[];
    findings: Finding[];
    /** What a weight counts. */
    event: string;
    isTime: boolean;
    /** The step of the timeline, a power of ten, and its length in steps. */
    tick: number;
    ticks: number;
    /** Function, place and stack 0 are the root of all stacks. File 0 is the unknown file. */
    functions: StoredFunction[];
    files: StoredFile[];
    threads: StoredThread[];
    /** A place is a line of a function. */
    places: {count: number, function: Column, file: Column, line: Column};
    /** The tree of places, depth first. */
    stacks: {count: number, depth: Column, place: Column};
    /** By time: `step` is the ticks since the row before. `state` is 0 for running, 1 runnable and 2 blocked. */
    samples:
        {count: number, step: Column, thread: Column, state: Column, stack: Column, samples: Column, weight: Column};
    /** A page has one of these two. */
    history?: StoredHistory;
    comparison?: Comparison;
}

/** Older browsers lack it, and so do the types of TypeScript 4.8. */
interface CanvasPath {
    roundRect(x: number, y: number, width: number, height: number, radius: number): void;
}
