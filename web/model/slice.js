// The samples that the user has chosen, as weights on the tree of calls. Every view shows a slice.

/** @import { CallTree } from "./call_tree.js" */
/** @import { Label, Line, Metric, Profile } from "./profile.js" */
import { percent } from "./format.js";
import { ROOT, isFunction } from "./profile.js";

/**
 * @typedef {[start: number, end: number]} Span in microseconds, without its end
 * @typedef {{metric: Metric, threads: boolean[], range?: Span, stacks?: Uint8Array}} Filter
 *   `stacks` has a 1 for each recorded node at which a stack may end.
 */

/**
 * Each weight with those below it.
 * @param {Float64Array} self
 * @param {Uint32Array} parent
 */
function sumUp(self, parent) {
  const total = self.slice();
  for (let i = total.length - 1; i > ROOT; i--) total[parent[i]] += total[i];
  return total;
}

export class Slice {
  /** @type {Float64Array | undefined} */
  #nodeTotal;
  /** @type {{self: Float64Array, total: Float64Array, isCalled: Uint8Array} | undefined} */
  #byLabel;

  /**
   * @param {Profile} profile
   * @param {CallTree} tree
   * @param {Filter} filter
   */
  constructor(profile, tree, filter) {
    const { metric, threads, stacks, range = [0, Infinity] } = filter;
    const [start, end] = range;
    this.profile = profile;
    this.tree = tree;
    this.filter = filter;
    this.metric = metric;
    this.countsCalls = metric.countsCalls;
    /** By node of the profile. */
    this.nodeSelf = new Float64Array(profile.nodes.size);
    /** By thread: its weight in the range, whether or not it is chosen. */
    this.threadWeights = new Float64Array(threads.length);
    // Parts of sums are rounded as in src/analysis/select/intervals.c, so that they still add up.
    const carries = new Float64Array(threads.length);
    for (let i = 0; i < metric.size; i++) {
      let weight = metric.weightIn(i, start, end);
      if (metric.hasSums && weight > 0 && weight < metric.weight[i]) {
        const exact = weight + carries[metric.thread[i]];
        weight = Math.round(exact);
        carries[metric.thread[i]] = exact - weight;
      }
      if (weight === 0 || (stacks && !stacks[metric.recordedNode[i]])) continue;
      this.threadWeights[metric.thread[i]] += weight;
      if (threads[metric.thread[i]]) this.nodeSelf[metric.node[i]] += weight;
    }
    /** By call. */
    this.self = new Float64Array(tree.size);
    for (let node = ROOT; node < profile.nodes.size; node++) {
      this.self[tree.callOf[node]] += this.nodeSelf[node];
    }
    this.total = sumUp(this.self, tree.parent);
    this.weight = this.total[ROOT];
  }

  get nodeTotal() {
    return (this.#nodeTotal ??= sumUp(this.nodeSelf, this.profile.nodes.parent));
  }

  /** By the label's number. A stack counts once in a total, however often the label is in it. */
  get byLabel() {
    if (this.#byLabel) return this.#byLabel;
    const { length } = this.profile.labels;
    const [self, total] = [new Float64Array(length), new Float64Array(length)];
    const isCalled = new Uint8Array(length);
    const { labelNumber, outermost, size } = this.tree;
    for (let call = ROOT + 1; call < size; call++) {
      if (this.total[call] === 0) continue;
      self[labelNumber[call]] += this.self[call];
      if (outermost[call]) total[labelNumber[call]] += this.total[call];
      if (!this.tree.isInlined(call)) isCalled[labelNumber[call]] = 1;
    }
    return (this.#byLabel = { self, total, isCalled });
  }

  /** Those that are in any of its stacks. */
  get functions() {
    const { total } = this.byLabel;
    return this.profile.labels.filter((label) => isFunction(label) && total[label.number] > 0);
  }

  /** @param {Uint8Array} calls 1 for those whose self weight counts */
  weightOf(calls) {
    let weight = 0;
    for (let call = ROOT; call < calls.length; call++) weight += calls[call] * this.self[call];
    return weight;
  }

  /**
   * The line of a call's heaviest address.
   * @param {number} call
   */
  lineOf(call) {
    const { nodes, frames } = this.profile;
    const { callOf, parent } = this.tree;
    const totals = this.nodeTotal;
    /** @type {Line | undefined} */
    let heaviest;
    for (let node = ROOT + 1, most = 0; node < nodes.size; node++) {
      if (totals[node] <= most || callOf[node] < call) continue;
      const lines = frames[nodes.frame[node]];
      for (let i = lines.length - 1, at = callOf[node]; i >= 0; i--, at = parent[at]) {
        if (at === call && lines[i].label === this.tree.label(call))
          [heaviest, most] = [lines[i], totals[node]];
      }
    }
    return heaviest;
  }

  /** @param {number} weight */
  share(weight) {
    return percent(weight, this.weight);
  }

  /**
   * Such as "12.5% · 250 samples".
   * @param {number} weight
   */
  describe(weight) {
    return `${this.share(weight)} · ${this.metric.amount(weight)}`;
  }
}
