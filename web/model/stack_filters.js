// Leaves out stacks by what is in them, as src/analysis/selection.c does.

/** @import { CallTree } from "./call_tree.js" */
/** @import { Label } from "./profile.js" */
/** @import { State } from "./state.js" */
import { ROOT } from "./profile.js";

/** @param {Label} label */
export function isIdle({ isState, name }) {
  return isState && (name.startsWith("[sleeping") || name === "[stopped]");
}

/**
 * The titles of the functions whose stacks are left out.
 * @param {State} state
 */
export function unwanted({ without }) {
  return without ? without.split("\n") : [];
}

/**
 * By call: 1 if the stacks that end there pass. Undefined if all do.
 * @param {CallTree} tree
 * @param {Label[]} labels
 * @param {State} state
 */
export function passingCalls(tree, labels, state) {
  const { without, only, idle } = state;
  if (!without && !only && !idle) return undefined;
  const titles = new Set(unwanted(state));
  const isOut = tree.under(
    labels.filter((label) => titles.has(label.title) || (idle && isIdle(label))),
  );
  const passes = new Uint8Array(tree.size);
  const isInBinary = new Uint8Array(tree.size);
  for (let call = ROOT + 1; call < tree.size; call++) {
    const { binary, isState } = tree.label(call);
    const isNoCode = isState || binary === "[watched]";
    isInBinary[call] = !only || binary === only ? 1 : isNoCode ? isInBinary[tree.parent[call]] : 0;
    passes[call] = isInBinary[call] & (1 - isOut[call]);
  }
  return passes;
}
