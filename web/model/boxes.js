// The boxes of a flame graph. They are made when they are first looked at, because all of an
// inverted tree can be as large as the square of the profile.

/** @import { Label } from "./profile.js" */
/** @import { Slice } from "./slice.js" */
import { ROOT } from "./profile.js";

/**
 * @typedef {object} Call What a box stands for.
 * @property {Label} label
 * @property {number} total
 * @property {boolean} isInlined
 * @property {number} [self] unless the box stands for a caller
 * @property {boolean} [isRunning] it heads an inverted tree, so `total` is the function's self cost
 * @property {number} [number] in the tree, if it stands for just one
 * @property {() => Call[]} expand gives what comes below it; is called at most once
 */

const STEP_LENGTH = 4; // characters

/**
 * A few characters that depend only on the text.
 * @param {string} text
 */
function digest(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 0).toString(36).padStart(STEP_LENGTH, "0").slice(-STEP_LENGTH);
}

/** @type {WeakMap<Label, string>} */
const knownSteps = new WeakMap();

/** @param {Label} label */
function stepTo(label) {
  let step = knownSteps.get(label);
  if (!step) knownSteps.set(label, (step = digest(label.name)));
  return step;
}

/**
 * For a box that has a sibling with the same step.
 * @param {Label} label
 */
function longStepTo(label) {
  return stepTo(label) + digest(label.binary + label.name);
}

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

  /** The way here from the root, for the page's address. It goes by names, so it fits other runs. */
  get path() {
    const steps = [];
    for (let box = /** @type {Box} */ (this); box.parent; box = box.parent) {
      const { label } = box.call;
      const alike = box.parent.children.filter(({ call }) => stepTo(call.label) === stepTo(label));
      steps.push(alike.length > 1 ? longStepTo(label) : stepTo(label));
    }
    return steps.reverse().join(".");
  }

  /**
   * The box at the end of a path, or the last on the way that there is.
   * @param {string} path
   */
  follow(path) {
    let box = /** @type {Box} */ (this);
    for (const step of path ? path.split(".") : []) {
      const alike = box.children.filter(({ call }) => step.startsWith(stepTo(call.label)));
      if (alike.length === 0) return { box, isFound: false };
      box = alike.find(({ call }) => longStepTo(call.label) === step) ?? alike[0];
    }
    return { box, isFound: true };
  }

  /** Whether a box above it has its label. */
  get isRecursive() {
    let box = this.parent;
    while (box && box.call.label !== this.call.label) box = box.parent;
    return box !== undefined;
  }

  /**
   * The heaviest box from this one down that passes the test.
   * @param {(box: Box) => boolean} test
   */
  widest(test) {
    /** @type {Box | undefined} */
    let widest;
    this.walk((box) => {
      if (widest && box.call.total <= widest.call.total) return false;
      if (test(box)) widest = box;
      return widest !== box;
    });
    return widest;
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

/** @typedef {(a: Call, b: Call) => number} Order */

/** @type {Order} broken stacks stand together, after the whole ones */
function byName({ label: a }, { label: b }) {
  const compare = (/** @type {string} */ x, /** @type {string} */ y) => +(x > y) - +(x < y);
  const broken = +(a.kind === "broken") - +(b.kind === "broken");
  return broken || compare(a.name, b.name) || compare(a.binary, b.binary);
}

/** @type {Order} */
function heaviestFirst(a, b) {
  return b.total - a.total || byName(a, b);
}

/**
 * Merges calls that have one label, and all that lies below them.
 * @param {Slice} slice
 * @param {number[]} calls
 * @param {{totals: Float64Array, order: Order, stop?: Label}} shape nothing is shown from `stop` on
 * @returns {Call}
 */
function mergeCallees(slice, calls, shape) {
  const { tree } = slice;
  const expand = () => {
    /** @type {Map<Label, number[]>} */
    const groups = new Map();
    for (const call of calls) {
      for (let child = tree.firstChild[call]; child !== ROOT; child = tree.nextSibling[child]) {
        const label = tree.label(child);
        if (shape.totals[child] === 0 || label === shape.stop) continue;
        if (!groups.get(label)?.push(child)) groups.set(label, [child]);
      }
    }
    const callees = Array.from(groups.values(), (group) => mergeCallees(slice, group, shape));
    return callees.sort(shape.order);
  };
  return {
    label: tree.label(calls[0]),
    total: calls.reduce((sum, call) => sum + shape.totals[call], 0),
    self: calls.reduce((sum, call) => sum + slice.self[call], 0),
    isInlined: calls.every((call) => tree.isInlined(call)),
    number: calls.length === 1 ? calls[0] : undefined,
    expand,
  };
}

/**
 * Groups stacks by the function that they have reached on their way to the root.
 * @param {Slice} slice
 * @param {number[]} stacks pairs in a row: the call reached, and the stack's weight
 * @returns {Call[]}
 */
function mergeCallers(slice, stacks) {
  const { tree } = slice;
  /** @type {Map<Label, {total: number, isInlined: boolean, onward: number[]}>} */
  const groups = new Map();
  for (let i = 0; i < stacks.length; i += 2) {
    const call = stacks[i];
    const label = tree.label(call);
    let group = groups.get(label);
    if (!group) groups.set(label, (group = { total: 0, isInlined: true, onward: [] }));
    group.total += stacks[i + 1];
    group.isInlined &&= tree.isInlined(call);
    if (tree.parent[call] !== ROOT) group.onward.push(tree.parent[call], stacks[i + 1]);
  }
  stacks.length = 0; // or each level of a deep stack would keep its own copy
  return Array.from(groups, ([label, { total, isInlined, onward }]) => ({
    label,
    total,
    isInlined,
    expand: () => mergeCallers(slice, onward),
  })).sort(heaviestFirst);
}

/**
 * Callers above their callees, in the order of their names.
 * @param {Slice} slice
 */
export function topDownBoxes(slice) {
  return new Box(mergeCallees(slice, [ROOT], { totals: slice.total, order: byName }));
}

/**
 * The functions that were running, above their callers; the heaviest first.
 * @param {Slice} slice
 */
export function invertedBoxes(slice) {
  /** @type {number[]} */
  const stacks = [];
  for (let call = ROOT + 1; call < slice.tree.size; call++) {
    if (slice.self[call] > 0) stacks.push(call, slice.self[call]);
  }
  const expand = () => mergeCallers(slice, stacks).map((call) => ({ ...call, isRunning: true }));
  return new Box({ ...topDownBoxes(slice).call, expand });
}

/**
 * Cuts each stack that has the function at its innermost call, so that it counts once on each side.
 * @param {Slice} slice
 * @param {Label} label of a function in the slice
 */
export function boxesAround(slice, label) {
  const { labelNumber, parent, size } = slice.tree;
  const totals = slice.self.slice();
  const calls = [];
  for (let call = size - 1; call > ROOT; call--) {
    if (labelNumber[call] !== label.number) totals[parent[call]] += totals[call];
    else if (totals[call] > 0) calls.push(call);
  }
  const callees = mergeCallees(slice, calls, { totals, order: heaviestFirst, stop: label });
  // A caller made the calls to the function, but not the calls below it.
  const weights = slice.countsCalls ? slice.self : totals;
  const stacks = calls.flatMap((call) => (weights[call] > 0 ? [call, weights[call]] : []));
  const [callers = { ...callees, total: 0, expand: () => [] }] = mergeCallers(slice, stacks);
  return { callers: new Box(callers), callees: new Box(callees) };
}
