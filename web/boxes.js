// The boxes of a flame graph. They are made when they are first looked at, because all of an
// inverted tree can be as large as the square of the profile.

/** @import { Label, Profile } from "./profile.js" */
import { ROOT } from "./profile.js";

/**
 * @typedef {object} Call What a box stands for.
 * @property {Label} label
 * @property {number} total
 * @property {boolean} isInlined
 * @property {number} [node] in the profile, if it stands for just one
 * @property {() => Call[]} expand gives what comes below it; is called at most once
 */

export class Box {
  /** @type {Box[] | undefined} */
  #children;

  /**
   * @param {Call} call
   * @param {Box} [parent]
   * @param {number} start its left edge, as a weight
   */
  constructor(call, parent, start = 0) {
    this.call = call;
    this.parent = parent;
    this.start = start;
    this.end = start + call.total;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {boolean} */
    this.isBroken = call.label.kind === "broken" || Boolean(parent?.isBroken);
  }

  /** From left to right. */
  get children() {
    let end = this.start;
    return (this.#children ??= this.call.expand().map((call) => {
      end += call.total;
      return new Box(call, this, end - call.total);
    }));
  }

  /**
   * Calls `visit` for this box and those below it, but not below one for which it returns false.
   * @param {(box: Box) => boolean} visit
   */
  walk(visit) {
    /** @type {Box[]} */
    const pending = [this];
    for (let box; (box = pending.pop());) {
      if (visit(box)) for (const child of box.children) pending.push(child);
    }
  }
}

/**
 * @param {Profile} profile
 * @param {number} node
 * @returns {Call}
 */
function calleeCall(profile, node) {
  const expand = () => {
    const callees = [];
    for (let child = node + 1; child < profile.end[node]; child = profile.end[child]) {
      callees.push(calleeCall(profile, child));
    }
    return callees;
  };
  const total = profile.total[node];
  return { label: profile.label(node), total, isInlined: profile.isInlined(node), node, expand };
}

/**
 * Callers above their callees, in the order of their names.
 * @param {Profile} profile
 */
export function topDownBoxes(profile) {
  return new Box(calleeCall(profile, ROOT));
}

/**
 * Groups stacks by the function that they have reached on their way to the root.
 * @param {Profile} profile
 * @param {number[]} stacks pairs in a row: the node reached, and the stack's weight
 * @returns {Call[]}
 */
function callerCalls(profile, stacks) {
  /** @type {Map<Label, {total: number, isInlined: boolean, onward: number[]}>} */
  const groups = new Map();
  for (let i = 0; i < stacks.length; i += 2) {
    const node = stacks[i];
    const label = profile.label(node);
    let group = groups.get(label);
    if (!group) groups.set(label, (group = { total: 0, isInlined: true, onward: [] }));
    group.total += stacks[i + 1];
    group.isInlined &&= profile.isInlined(node);
    if (profile.parent[node] !== ROOT) group.onward.push(profile.parent[node], stacks[i + 1]);
  }
  stacks.length = 0; // or each level of a deep stack would keep its own copy
  return Array.from(groups, ([label, { total, isInlined, onward }]) => ({
    label,
    total,
    isInlined,
    expand: () => callerCalls(profile, onward),
  })).sort((a, b) => b.total - a.total);
}

/**
 * The functions that were running, above their callers; the heaviest first.
 * @param {Profile} profile
 */
export function invertedBoxes(profile) {
  /** @type {number[]} */
  const stacks = [];
  for (let node = ROOT + 1; node < profile.size; node++) {
    if (profile.own(node) > 0) stacks.push(node, profile.own(node));
  }
  return new Box({ ...calleeCall(profile, ROOT), expand: () => callerCalls(profile, stacks) });
}
