// A search field for function names, with the share of the stacks that it matches.

/** @import { Label, Profile } from "./profile.js" */
import { element } from "./dom.js";
import { count, percent } from "./format.js";
import { ROOT } from "./profile.js";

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

export class Search {
  field = element("input", {
    type: "search",
    placeholder: "Search for text or /regex/",
    "aria-label": "Search",
    spellcheck: "false",
  });
  outcome = element("span", { class: "matched one-line", role: "status" });
  #profile;
  #onChange;

  /**
   * @param {Profile} profile
   * @param {(matches: Set<Label> | undefined) => void} onChange undefined means no search
   */
  constructor(profile, onChange) {
    this.#profile = profile;
    this.#onChange = onChange;
    this.field.addEventListener("input", () => this.#run());
  }

  clear() {
    this.field.value = "";
    this.#run();
  }

  #run() {
    const query = this.field.value.trim();
    let matches;
    try {
      matches = query ? this.#find(matcher(query)) : undefined;
      this.outcome.textContent = matches ? this.#describe(matches) : "";
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      this.outcome.textContent = "Not a valid regular expression";
    }
    this.#onChange(matches);
  }

  /** @param {(name: string) => boolean} test */
  #find(test) {
    const root = this.#profile.label(ROOT);
    return new Set(this.#profile.labels.filter((label) => label !== root && test(label.name)));
  }

  /** @param {Set<Label>} matches */
  #describe(matches) {
    if (matches.size === 0) return "No match";
    const { total, overview } = this.#profile;
    const share = percent(this.#profile.weightUnder(matches), total[ROOT]);
    const names = `${count(matches.size)} ${matches.size === 1 ? "match" : "matches"}`;
    return `${names}, in ${share} of the ${overview.selection.metric}`;
  }
}
