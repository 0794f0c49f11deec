// Leaves out stacks by what is in them, as src/analysis/select/selection.c does.

/** @import { CallTree } from "./call_tree.js" */
/** @import { Label, Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
import { ROOT, isNoCode } from "./profile.js";

/** @param {Label} label */
export function isIdle({ isState, name }) {
  return isState && (name.startsWith("[sleeping") || name === "[stopped]");
}

/**
 * @param {Label} label
 * @param {string} name of a function, or its title
 */
export function isNamed(label, name) {
  return label.title === name || label.name === name;
}

/**
 * @param {Label} label
 * @param {string} path of a binary, or any end of that
 */
export function isInBinary({ binary }, path) {
  return binary === path || binary.endsWith(`/${path}`);
}

/**
 * The names of the functions whose stacks are left out.
 * @param {State} state
 */
export function unwanted({ without }) {
  return without ? without.split("\n") : [];
}

/**
 * By node: 1 if its stack has a label that passes the test.
 * @param {Profile} profile
 * @param {(label: Label) => boolean} test
 */
export function nodesUnder({ nodes, frames }, test) {
  const hasIt = Uint8Array.from(frames, (lines) => +lines.some(({ label }) => test(label)));
  const under = new Uint8Array(nodes.size);
  for (let node = ROOT + 1; node < nodes.size; node++) {
    under[node] = under[nodes.parent[node]] | hasIt[nodes.frame[node]];
  }
  return under;
}

/**
 * By call, but for the root: 1 if its innermost code is in the binary.
 * @param {CallTree} tree
 * @param {Label[]} labels
 * @param {string} path or "" for any
 */
function callsIn(tree, labels, path) {
  const isWanted = labels.map((label) => !path || isInBinary(label, path));
  const isIn = new Uint8Array(tree.size);
  for (let call = ROOT + 1; call < tree.size; call++) {
    const label = tree.label(call);
    isIn[call] = isWanted[label.number] ? 1 : isNoCode(label) ? isIn[tree.parent[call]] : 0;
  }
  return isIn;
}

/**
 * By recorded node: 1 if the stacks that end there pass. Undefined if all do. Functions are looked
 * for in the stacks as they were recorded, so that folding one away does not bring its stacks back.
 * @param {Profile} recorded
 * @param {{tree: CallTree, leaves: Uint32Array}} shown
 * @param {State} state
 */
export function passingStacks(recorded, { tree, leaves }, state) {
  const { without, only, idle, callees } = state;
  if (!without && !only && !idle && !callees) return undefined;
  const names = unwanted(state);
  const isOut = nodesUnder(
    recorded,
    (label) => names.some((name) => isNamed(label, name)) || (idle !== "" && isIdle(label)),
  );
  const isIn = callsIn(tree, recorded.labels, only);
  return isOut.map((out, node) => (1 - out) & isIn[tree.callOf[leaves[node]]]);
}
