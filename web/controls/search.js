// A search field for function names, with the share of the stacks that it matches.

/** @import { Label } from "../model/profile.js" */
/** @import { Scene } from "../model/scene.js" */
/** @import { Store } from "../model/state.js" */
import { element } from "../widgets/dom.js";
import { count } from "../model/format.js";
import { ROOT } from "../model/profile.js";

/**
 * Plain text matches anywhere in a name, in either case. /Slashes/ make a regular expression.
 * @param {string} query
 * @returns {(name: string) => boolean}
 * @throws {SyntaxError}
 */
function matcher(query) {
  const [, source] = /^\/(.+)\/$/.exec(query) ?? [];
  if (source === undefined) return (name) => name.toLowerCase().includes(query.toLowerCase());
  const pattern = new RegExp(source);
  return (name) => pattern.test(name);
}

/**
 * Undefined if the query is blank or not valid.
 * @param {Label[]} labels
 * @param {string} query
 */
export function findMatches(labels, query) {
  if (!query.trim()) return undefined;
  try {
    const test = matcher(query.trim());
    return new Set(labels.filter(({ name, number }) => number !== ROOT && test(name)));
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** @param {Scene} scene */
function outcome({ matches, slice, state }) {
  if (!matches) return state.search.trim() ? "Not a valid regular expression" : "";
  const { total } = slice.byLabel;
  const { length } = [...matches].filter(({ number }) => total[number] > 0);
  if (length === 0) return "No match";
  const share = slice.share(slice.weightOf(slice.tree.under(matches)));
  return `${count(length)} ${length === 1 ? "match" : "matches"}, in ${share}`;
}

export class Search {
  field = element("input", {
    type: "search",
    placeholder: "Search: text or /regex/",
    "aria-label": "Search",
    spellcheck: "false",
  });
  outcome = element("span", { class: "matched one-line", role: "status" });

  /** @param {Store} store */
  constructor(store) {
    this.field.addEventListener("input", () => {
      // Starting or ending a search is a step; each further letter is not.
      const search = this.field.value;
      if (search && store.state.search) store.amend({ search });
      else store.go({ search });
    });
  }

  focus() {
    this.field.focus();
    this.field.select();
  }

  /** @param {Scene} scene */
  show(scene) {
    if (this.field.value !== scene.state.search) this.field.value = scene.state.search;
    this.outcome.textContent = outcome(scene);
  }
}
