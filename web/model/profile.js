// The profile from src/export/formats/html.c, in the shape of src/profile/profile.h.
// What there can be millions of is kept in columns.

/** @import { Code } from "./listing.js" */
import { amount, baseName, count, duration, size } from "./format.js";
import { Numbers } from "./numbers.js";

/**
 * @typedef {"count" | "nanoseconds" | "bytes"} Unit
 * @typedef {"function" | "kernel" | "broken" | "task"} LabelKind
 * @typedef {{label: Label, file: string, number: number}} Line
 * @typedef {{pid: number, tid: number, process: string, name: string}} Thread
 * @typedef {{kind: string, text: string, is_warning: boolean, remedy: string, places: string[]}}
 *   Caveat
 * @typedef {{time_ns: number, pid: number, heap_bytes: number, resident_bytes: number}} Usage
 * @typedef {{reason: string, function: string, binary: string, weight: number}} Break
 *
 * @typedef {object} Label
 * @property {number} number
 * @property {string} name
 * @property {LabelKind} kind
 * @property {string} binary its path; for a language's function, that of its source file
 * @property {boolean} isState it is no code, but what a thread was doing off the CPU
 * @property {string} language of a function that a runtime runs, or ""
 * @property {string} runtime the language, if it is native code of that runtime; or ""
 * @property {string} place as much of the path as tells it from the others
 * @property {string} title the name, and the place too if that alone would not tell which it is
 *
 * @typedef {object} Recording
 * @property {string} command
 * @property {string} machine
 * @property {string} sampler
 * @property {number} start_unix_ns
 * @property {number} period_ns
 * @property {number} duration_ns
 * @property {number} cpu_ns
 * @property {boolean} sees_kernel
 * @property {number | null} exit_status
 *
 * @typedef {object} Trust
 * @property {number} weight
 * @property {number} whole_weight
 * @property {boolean} hides_breaks
 * @property {number} lost_samples
 * @property {number} unseen_kernel_ns
 * @property {number} unseen_other_ns
 * @property {Break[]} breaks
 * @property {Caveat[]} caveats
 *
 * @typedef {object} Overview The same as in `backstay report --json`, and `words`.
 * @property {Recording} recording
 * @property {{hooks: string} | null} tracing
 * @property {Trust} trust
 * @property {{recording: string, wholeness: string, filtering: string}} words
 *
 * @typedef {object} Description
 * @property {string} name
 * @property {Unit} unit
 * @property {boolean} has_spans
 * @property {boolean} has_intervals
 * @property {boolean} is_level
 * @property {boolean} counts_calls
 * @property {boolean} times_calls
 * @property {number} cpu_ns
 * @property {number} tick_us
 * @property {Overview} overview
 *
 * @typedef {object} PageData
 * @property {string} numbers
 * @property {Description[]} metrics
 * @property {boolean} has_call_sites
 * @property {number} first_metric the one that the page opens with
 * @property {string} first_frames likewise; "" if its stacks are not to be folded
 * @property {boolean} folds_inlines at first
 * @property {import("../timeline/process_lanes.js").Process[]} processes
 * @property {([number, number, string, string] | null)[]} threads
 * @property {[string, LabelKind, number, boolean, string?, boolean?, string?, string?][]} labels
 * @property {Usage[]} usage
 * @property {string[]} paths
 * @property {Code} code
 */

/** The first node, which stands for all stacks. It is no node's child, so it also means "none". */
export const ROOT = 0;

/** @param {Label} label */
export function isFunction({ kind }) {
  return kind === "function" || kind === "kernel";
}

/**
 * Whether it is a state, or the name of a call that an agent has counted.
 * @param {Label} label
 */
export function isNoCode({ isState, binary }) {
  return isState || binary === "[watched]";
}

const FIGURES = { count, nanoseconds: duration, bytes: size };

/** One thing that was measured, and its samples. Times are in microseconds. */
export class Metric {
  /**
   * @param {Description} description
   * @param {Numbers} numbers
   */
  constructor(description, numbers) {
    const { name, unit, cpu_ns, tick_us, overview } = description;
    this.overview = overview;
    this.name = name;
    this.unit = unit;
    /** For a column, whose heading says what is counted. */
    this.figure = FIGURES[unit];
    this.countsCalls = description.counts_calls;
    this.timesCalls = description.times_calls;
    this.isOfCalls = this.countsCalls || this.timesCalls;
    /** The CPU time for which a weight of one stands, or 0. */
    this.period = cpu_ns / 1000;
    /** Whether each sample is a span that starts at its time, and lasts its weight in ns. */
    this.hasSpans = description.has_spans;
    /** Whether each sample is a sum over the calls that returned since the recorder last looked. */
    this.hasSums = description.has_intervals;
    /** Whether it is what was live: a sample then comes at its time, and may end. */
    this.isLevel = description.is_level;
    /** To which its times are rounded down. */
    this.tick = tick_us;
    this.size = numbers.next();
    this.time = new Float64Array(this.size);
    this.node = new Uint32Array(this.size);
    /** The same, whatever frames are folded later. */
    this.recordedNode = this.node;
    this.thread = new Uint32Array(this.size);
    this.weight = new Float64Array(this.size);
    this.end = new Float64Array(this.isLevel ? this.size : 0);
    this.interval = new Float64Array(this.hasSums ? this.size : 0);
    this.lastTime = 0;
    for (let i = 0, time = 0; i < this.size; i++) {
      this.time[i] = time += numbers.nextStep();
      this.node[i] = numbers.next();
      this.thread[i] = numbers.next();
      this.weight[i] = numbers.next();
      if (this.isLevel) this.end[i] = numbers.next() || Infinity;
      else if (this.hasSums) this.interval[i] = numbers.next();
      if (time > this.lastTime) this.lastTime = time;
    }
    this.hasTimes = this.lastTime > 0 || (this.hasSpans && this.size > 0);
  }

  /** @param {number} weight */
  amount(weight) {
    return this.unit === "count" ? amount(weight, this.name) : this.figure(weight);
  }

  /**
   * For how long a sample stands: a span for the time after it, any other for the time before.
   * @param {number} sample
   */
  lengthOf(sample) {
    if (this.hasSums)
      return Math.min(Math.max(this.interval[sample], this.tick), this.endOf(sample));
    return Math.max(this.weight[sample] * (this.hasSpans ? 1e-3 : this.period), this.tick);
  }

  /**
   * When that ends.
   * @param {number} sample
   * @returns {number}
   */
  endOf(sample) {
    const time = this.time[sample];
    if (this.hasSums) return Math.max(time + this.tick - 1, 1);
    return time + (this.hasSpans ? this.lengthOf(sample) : this.tick);
  }

  /**
   * Of a level, only what is still live at the end of a range counts.
   * @param {number} sample
   * @param {number} end
   */
  lastsUntil(sample, end) {
    return !this.isLevel || this.end[sample] >= end;
  }

  /**
   * How much of a sample's weight lies in a range. That of a sum may be a fraction.
   * @param {number} sample
   * @param {number} start
   * @param {number} end
   */
  weightIn(sample, start, end) {
    const time = this.time[sample];
    const weight = this.weight[sample];
    if (this.hasSums) {
      const [last, length] = [this.endOf(sample), this.lengthOf(sample)];
      return weight * (Math.max(Math.min(last, end) - Math.max(last - length, start), 0) / length);
    }
    if (!this.hasSpans)
      return time >= start && time < end && this.lastsUntil(sample, end) ? weight : 0;
    return Math.max(Math.min(weight, (end - time) * 1000) - Math.max((start - time) * 1000, 0), 0);
  }
}

/** Frames and their callers. A parent comes before its children. */
class Nodes {
  /**
   * @param {Numbers} numbers
   * @param {boolean} hasSites
   */
  constructor(numbers, hasSites) {
    this.size = numbers.next();
    this.parent = new Uint32Array(this.size);
    this.frame = new Uint32Array(this.size);
    /** The frame of the call instruction, or 0. */
    this.site = new Uint32Array(hasSites ? this.size : 0);
    for (let node = ROOT; node < this.size; node++) {
      this.parent[node] = node - numbers.next();
      this.frame[node] = numbers.next();
      if (hasSites) this.site[node] = numbers.next();
    }
  }
}

export class Profile {
  /** @param {PageData} data */
  constructor(data) {
    const numbers = new Numbers(data.numbers);
    const { recording } = data.metrics[0].overview;
    this.recording = recording;
    this.code = data.code;
    this.usage = data.usage;
    /** Whether nodes are entries of functions, so that only call sites are places within them. */
    this.hasCallSites = data.has_call_sites;
    /** @type {Label[]} */
    this.labels = data.labels.map(([name, kind, path, isState, ...rest], number) => {
      const binary = data.paths[path];
      const [tongue = "", isRuntime, title = name, place = baseName(binary)] = rest;
      const [language, runtime] = isRuntime ? ["", tongue] : [tongue, ""];
      return { number, name, kind, binary, isState, language, runtime, place, title };
    });
    this.canFold = data.first_frames !== "" && this.labels.some(({ language }) => language);
    this.firstFrames = data.first_frames;
    this.foldsInlines = data.folds_inlines;
    /** @type {Line[][]} the lines of each, outermost first; all but the first are inlined */
    this.frames = Array.from({ length: numbers.next() }, () =>
      Array.from({ length: numbers.next() }, () => ({
        label: this.labels[numbers.next()],
        file: data.paths[numbers.next()],
        number: numbers.next(),
      })),
    );
    this.nodes = new Nodes(numbers, this.hasCallSites);
    this.metrics = data.metrics.map((description) => new Metric(description, numbers));
    // The timeline stays in place for a metric that saw nothing.
    const hasTimes = this.metrics.some((metric) => metric.hasTimes);
    for (const metric of this.metrics) metric.hasTimes ||= hasTimes && metric.size === 0;
    this.firstMetric = this.metrics[data.first_metric];
    this.processes = data.processes;
    /** @type {(Thread | null)[]} a renamed thread appears again */
    this.threads = data.threads.map(
      (thread) => thread && { pid: thread[0], tid: thread[1], process: thread[2], name: thread[3] },
    );
    /** In microseconds; every sample comes before it. */
    this.duration = Math.max(
      Math.ceil(recording.duration_ns / 1000),
      ...this.metrics.map(({ lastTime, tick }) => lastTime + tick),
    );
  }

  /**
   * The one of that name, or else the one that the page was exported for.
   * @param {string} wanted
   */
  metric(wanted) {
    return this.metrics.find(({ name }) => name === wanted) ?? this.firstMetric;
  }

  /**
   * @param {string} name
   * @param {string} binary its path, or "" for any. In another run it may be in another folder.
   */
  findFunction(name, binary) {
    const named = this.labels.filter((label) => label.name === name && isFunction(label));
    return (
      named.find((label) => !binary || label.binary === binary) ??
      named.find((label) => baseName(label.binary) === baseName(binary))
    );
  }
}
