// A search field for functions, with the share of the stacks that it matches.

/** @import { Scene } from "../model/scene.js" */
/** @import { Store } from "../model/state.js" */
import { element } from "../widgets/dom.js";
import { count } from "../model/format.js";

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
    placeholder: "Function, binary or /regex/",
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
