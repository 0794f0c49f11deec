// What a search matches.

/** @import { Label } from "./profile.js" */
/** @import { Slice } from "./slice.js" */
import { ROOT } from "./profile.js";

/**
 * Plain text matches anywhere, in either case. /Slashes/ make a regular expression, and an `i` after
 * them one that ignores case.
 * @param {string} query
 * @throws {SyntaxError}
 */
function patternOf(query) {
  const [, source, flags] = /^\/(.+)\/(i?)$/.exec(query) ?? [];
  if (source !== undefined) return new RegExp(source, flags);
  return new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
}

/**
 * The functions of that name, or if there are none, those of such a binary or file: a program is
 * often named as one of its functions. "libc" always includes libc.so. Undefined if the query is
 * blank or not valid.
 * @param {Label[]} labels
 * @param {string} query
 */
export function findMatches(labels, query) {
  if (!query) return undefined;
  try {
    const pattern = patternOf(query);
    const all = labels.filter(({ number }) => number !== ROOT);
    const named = all.filter(
      ({ name, place }) => pattern.test(name) || place.startsWith(`${query}.so`),
    );
    return new Set(named.length ? named : all.filter(({ place }) => pattern.test(place)));
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/**
 * The matches that are in the slice, from the best kind to the worst: those that have the query as
 * their name, then as their name without its scopes, and the rest. In each the heaviest is first.
 * @param {Slice} slice
 * @param {Set<Label> | undefined} matches
 * @param {string} query
 */
export function rankMatches(slice, matches, query) {
  const { total } = slice.byLabel;
  const wanted = query.toLowerCase();
  /** @type {Label[][]} */
  const ranks = [[], [], []];
  for (const label of matches ?? []) {
    const name = label.name.toLowerCase();
    const rank = name === wanted ? 0 : name.split(/::|[.#]/).at(-1) === wanted ? 1 : 2;
    if (total[label.number] > 0) ranks[rank].push(label);
  }
  return ranks
    .filter(({ length }) => length)
    .map((labels) => labels.sort((a, b) => total[b.number] - total[a.number]));
}
