// Finds the code that stands for a function that has none, and the function behind a call.

/** @import { Instruction, Listing } from "./listing.js" */
/** @import { Label } from "./profile.js" */
/** @import { Scene } from "./scene.js" */
import { ROOT, isNoCode } from "./profile.js";
import { Slice } from "./slice.js";
import { nodesUnder } from "./stack_filters.js";

/** @param {Label} label */
function isUsersCode(label) {
  return label.kind === "function" && !isNoCode(label);
}

/**
 * @param {Label[]} labels
 * @param {Float64Array} weights by label; the root's is passed over
 */
function heaviest(labels, weights) {
  let best = ROOT;
  weights[ROOT] = 0;
  for (let number = ROOT; number < weights.length; number++) {
    if (weights[number] > weights[best]) best = number;
  }
  return best === ROOT ? undefined : labels[best];
}

/**
 * Gives each stack to its innermost function that passes the test. Which gets most?
 * @param {Slice} slice
 * @param {(label: Label) => boolean} test
 */
function heaviestHolder({ profile: { labels }, tree, self }, test) {
  const holders = new Uint32Array(tree.size);
  const weights = new Float64Array(labels.length);
  for (let call = ROOT + 1; call < tree.size; call++) {
    holders[call] = test(tree.label(call)) ? tree.labelNumber[call] : holders[tree.parent[call]];
    weights[holders[call]] += self[call];
  }
  return heaviest(labels, weights);
}

/**
 * A state or a function of the kernel has no code to show. This gives the function that led to it
 * most, if possible one with source text, and the slice of just the stacks that did.
 * @param {Scene} scene
 * @returns {{label: Label | undefined, slice: Slice} | undefined} nothing if it has code
 */
export function codeBehind({ recorded, profile, tree, slice: all, subject }) {
  const texts = profile.code.listings.filter(({ sources }) => sources.some(({ fault }) => !fault));
  const hasText = new Set(texts.map(({ label }) => label));
  if (isUsersCode(subject) || hasText.has(subject.number)) return undefined;
  const stacks = nodesUnder(recorded, (label) => label === subject).map(
    (isUnder, node) => isUnder & (all.filter.stacks?.[node] ?? 1),
  );
  const slice = new Slice(profile, tree, { ...all.filter, stacks });
  const label =
    heaviestHolder(slice, (each) => isUsersCode(each) && hasText.has(each.number)) ??
    heaviestHolder(slice, isUsersCode);
  return { label, slice };
}

/**
 * The function that an instruction calls, if that is in the slice. Through a pointer or a PLT stub,
 * only the stacks tell which it was.
 * @param {Slice} slice
 * @param {Listing} listing
 * @param {Instruction} instruction
 */
export function calleeOf(slice, listing, { address, callee = "" }) {
  const { profile, nodeTotal } = slice;
  const { nodes, frames, labels, hasCallSites } = profile;
  const sites = new Set(listing.frames.flatMap(([frame, at]) => (at === address ? [frame] : [])));
  const weights = new Float64Array(labels.length);
  for (let node = ROOT + 1; node < nodes.size; node++) {
    if (!sites.has(hasCallSites ? nodes.site[node] : nodes.frame[nodes.parent[node]])) continue;
    const [{ label }] = frames[nodes.frame[node]];
    if (isUsersCode(label)) weights[label.number] += nodeTotal[node];
  }
  const name = callee.replace(/@plt$/, "");
  return [
    profile.findFunction(name, labels[listing.label].binary),
    profile.findFunction(name, ""),
    heaviest(labels, weights),
    profile.findFunction(callee, labels[listing.label].binary),
  ].find((label) => label && slice.byLabel.total[label.number] > 0);
}
