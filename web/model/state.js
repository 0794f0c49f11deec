// All that the user has chosen. It lives in the page's address, so that a view can be bookmarked
// and the browser's Back button undoes a step.

/** @import { Span } from "./slice.js" */

const BLANK = {
  view: "",
  metric: "",
  process: "", // a name, or IDs joined by commas
  thread: "", // likewise
  range: "", // of the samples that count
  window: "", // the part of the run that the timeline shows
  without: "", // the titles of functions whose stacks are left out, a line each
  only: "", // the binary in which the stacks must end
  idle: "", // or "hidden"
  frames: "", // one of FRAMES in folding.js
  inlines: "", // "shown" or "folded"
  search: "",
  function: "",
  binary: "", // of the function, if there are several of that name
  zoom: "", // the path of a box, or of a row of the call tree
  sort: "", // a column; a leading "-" turns its usual order round
  theme: "",
};

/** @typedef {typeof BLANK} State An empty string means the default. */

/** @returns {State} */
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.keys(BLANK).map((key) => [key, given.get(key) ?? ""]);
  return Object.fromEntries(entries);
}

/** @param {State} state */
function address(state) {
  return `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}

/**
 * @param {string} text seconds, such as "0.5-1.25"
 * @returns {Span | undefined}
 */
export function parseSpan(text) {
  const [start, end] = text.split("-").map((seconds) => Math.round(Number(seconds) * 1e6));
  return start < end && end < Infinity ? [start, end] : undefined;
}

/** @param {Span} span */
export function spanText(span) {
  return span.map((us) => Math.round(us) / 1e6).join("-");
}

export class Store {
  state = readAddress();
  #onChange;
  #pendingWrite = 0;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    addEventListener("popstate", () => {
      clearTimeout(this.#pendingWrite);
      this.preview(readAddress());
    });
  }

  /**
   * Takes a step that Back undoes.
   * @param {Partial<State>} changes
   */
  go(changes) {
    if (this.#pendingWrite) this.#write();
    const next = address({ ...this.state, ...changes });
    if (next !== address(readAddress())) history.pushState(null, "", next);
    this.preview(changes);
  }

  /**
   * Changes the present step. Browsers refuse to have the address rewritten at the rate at which
   * keys repeat, so that waits for a pause.
   * @param {Partial<State>} changes
   */
  amend(changes) {
    clearTimeout(this.#pendingWrite);
    this.#pendingWrite = setTimeout(() => this.#write(), 100);
    this.preview(changes);
  }

  /**
   * Shows what a drag would do, and leaves the address alone.
   * @param {Partial<State>} changes
   */
  preview(changes) {
    this.state = { ...this.state, ...changes };
    this.#onChange();
  }

  #write() {
    clearTimeout(this.#pendingWrite);
    this.#pendingWrite = 0;
    history.replaceState(null, "", address(this.state));
  }
}
