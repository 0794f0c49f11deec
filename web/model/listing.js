// One function's lines and instructions (src/export/formats/page_code.c), with a slice's costs.

/** @import { Label, Profile } from "./profile.js" */
/** @import { Slice } from "./slice.js" */
import { amount, count } from "./format.js";
import { ROOT, isFunction } from "./profile.js";

/**
 * @typedef {object} Source
 * @property {string} path
 * @property {string} fault why it has no text
 * @property {[number: number, text: string | null, hasCode: boolean][]} lines
 *
 * @typedef {object} Instruction
 * @property {string} address in hexadecimal
 * @property {string} text
 * @property {string} [piece] the function that holds it, unless it follows the one before
 * @property {number} [source] of the listing; the first if it is missing
 * @property {number} [line]
 * @property {string} [inlined] the function that it comes from
 * @property {string} [target] of a jump or a call
 * @property {string} [callee] the target's name
 * @property {boolean} [is_target]
 *
 * @typedef {[metric: number, address: string, path: string, line: number, isInnermost: boolean,
 *   weight: number]} OwnCost of one instruction in a count, in all threads and contexts
 *
 * @typedef {object} Listing
 * @property {number} label
 * @property {Source[]} sources
 * @property {Instruction[]} instructions
 * @property {number} left_out instructions, all far from any sample
 * @property {string} code_fault why instructions have no text
 * @property {[frame: number, address: string | null][]} frames those that it describes
 * @property {OwnCost[]} [own_costs]
 *
 * @typedef {object} Code
 * @property {Listing[]} listings
 * @property {Record<string, boolean>} files that gave text, and whether their contents were checked
 * @property {boolean} omits_source
 *
 * @typedef {{self: number, total: number}} Cost In a trace, `self` is the calls made from there.
 */

const NOT_HELD = "the page holds it only for the heaviest functions; try 'backstay annotate'";

/** The key of a cost that the listing has no row for. */
export const ELSEWHERE = "";

/**
 * @param {string} path
 * @param {number} number
 */
export function lineKey(path, number) {
  return `${path}:${number}`;
}

/**
 * The profile alone knows the numbers of a function's lines.
 * @param {Profile} profile
 * @param {Label} label
 * @returns {Listing}
 */
function bareListing(profile, label) {
  /** @type {Map<string, Set<number>>} */
  const files = new Map();
  /** @type {Listing["frames"]} */
  const frames = [];
  profile.frames.forEach((lines, frame) => {
    for (const { file, number } of lines.filter((line) => line.label === label)) {
      files.set(file, (files.get(file) ?? new Set()).add(number));
      frames.push([frame, null]);
    }
  });
  const sources = Array.from(files, ([path, numbers]) => ({
    path,
    fault: path ? NOT_HELD : "the profile has no line numbers for this code",
    lines: [...numbers]
      .sort((a, b) => a - b)
      .map((n) => /** @type {Source["lines"][0]} */ ([n, null, true])),
  }));
  return {
    label: label.number,
    sources,
    instructions: [],
    left_out: 0,
    code_fault: NOT_HELD,
    frames,
  };
}

/**
 * @param {Profile} profile
 * @param {Label} label
 */
export function listingOf(profile, label) {
  const held = profile.code.listings.find((listing) => listing.label === label.number);
  return held ?? bareListing(profile, label);
}

/**
 * Sums the stacks that pass through some places. A stack counts once in the total of each.
 * @param {Slice} slice
 * @param {{key: string, isInnermost: boolean}[][]} places by frame
 */
function sumPlaces(slice, places) {
  const { nodes, hasCallSites } = slice.profile;
  const { nodeSelf, nodeTotal, countsCalls } = slice;
  const frameOf = hasCallSites ? nodes.site : nodes.frame;
  /** @type {Map<string, Cost>} */
  const costs = new Map();
  /** @type {{cost?: Cost, outer: number}[]} chains of the places above a node, without repeats */
  const links = [{ outer: 0 }];
  const chains = new Uint32Array(nodes.size);
  for (let node = ROOT + 1; node < nodes.size; node++) {
    chains[node] = chains[nodes.parent[node]];
    if (nodeTotal[node] === 0) continue;
    for (const { key, isInnermost } of places[frameOf[node]]) {
      const cost = costs.get(key) ?? { self: 0, total: 0 };
      costs.set(key, cost);
      if (hasCallSites ? countsCalls : isInnermost) cost.self += nodeSelf[node];
      let link = chains[node];
      while (link && links[link].cost !== cost) link = links[link].outer;
      if (link) continue;
      cost.total += nodeTotal[node];
      chains[node] = links.push({ cost, outer: chains[node] }) - 1;
    }
  }
  return costs;
}

/**
 * By lineKey, and by address. What is inlined at a line is in its total, as a call would be; an
 * instruction owns every sample that stopped at it.
 * @param {Slice} slice
 * @param {Listing} listing
 */
export function costsOf(slice, listing) {
  const addresses = new Map(listing.frames);
  const byLine = slice.profile.frames.map((lines, frame) =>
    lines.flatMap(({ label, file, number }, i) => {
      if (label.number !== listing.label) return [];
      const key = addresses.has(frame) ? lineKey(file, number) : ELSEWHERE;
      return { key, isInnermost: i === lines.length - 1 };
    }),
  );
  const byAddress = byLine.map(({ length }, frame) =>
    length ? [{ key: addresses.get(frame) ?? ELSEWHERE, isInnermost: true }] : [],
  );
  const [lines, instructions] = [sumPlaces(slice, byLine), sumPlaces(slice, byAddress)];
  const ownCosts = showsOwnCosts(slice) ? (listing.own_costs ?? []) : [];
  for (const [metric, address, path, line, isInnermost, weight] of ownCosts) {
    if (slice.profile.metrics[metric] !== slice.metric) continue;
    addCost(lines, lineKey(path, line), isInnermost ? weight : 0, weight);
    addCost(instructions, address, weight, weight);
  }
  return { lines, instructions };
}

/**
 * @param {Map<string, Cost>} costs
 * @param {string} key
 * @param {number} self
 * @param {number} total
 */
function addCost(costs, key, self, total) {
  const cost = costs.get(key) ?? { self: 0, total: 0 };
  costs.set(key, { self: cost.self + self, total: cost.total + total });
}

/**
 * A count knows what each instruction cost, but only for all threads together.
 * @param {Slice} slice
 */
export function showsOwnCosts({ profile, filter, countsCalls }) {
  const hasAny = profile.code.listings.some((listing) => listing.own_costs);
  return hasAny && !countsCalls && filter.threads.every(Boolean);
}

/**
 * In sentences, what the page holds and what it does not.
 * @param {Profile} profile
 */
export function describeCode({ code: { listings, files, omits_source }, labels }) {
  const shown = listings.filter(({ instructions }) => instructions.some(({ text }) => text)).length;
  const all = labels.filter(isFunction).length;
  const rest = listings.length < all ? " The lightest are left out, to keep the page small." : "";
  const unproven = Object.values(files).filter((isProven) => !isProven).length;
  const { length } = Object.keys(files);
  const source = length
    ? `Source text from ${amount(length, "files")}: whoever gets this page can read it. ` +
      "--no-source leaves it out."
    : `No source text${omits_source ? ", because of --no-source" : ""}.`;
  return [
    shown
      ? `The assembly of ${count(shown)} of ${amount(all, "functions")}.${rest}`
      : "No assembly.",
    source,
    unproven
      ? `Only their times say that ${count(unproven)} of the files are what was compiled or run.`
      : "",
  ].filter(Boolean);
}
