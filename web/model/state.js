// All that the user has chosen. It lives in the page's address, so that a view can be bookmarked
// and the browser's Back button undoes a step.

/** @import { Span } from "./slice.js" */

/** Each is the path of a box. */
export const UNZOOMED = {
  zoom: "", // of the flame graph, and the row of the call tree
  invertedZoom: "",
  callersZoom: "",
  calleesZoom: "",
};

/** Those that leave out samples, in the order in which Esc undoes them. */
export const UNFILTERED = {
  callees: "", // the function at which each stack starts
  only: "", // the binary in which the stacks must end
  without: "", // the functions whose stacks are left out, a line each
  idle: "", // or "hidden"
  range: "", // of the samples that count
  window: "", // the part of the run that the timeline shows
  thread: "", // a name, or IDs joined by commas
  process: "", // likewise
};

const BLANK = {
  view: "",
  metric: "",
  ...UNFILTERED,
  frames: "", // one of FRAMES in folding.js
  inlines: "", // "shown" or "folded"
  search: "",
  function: "",
  binary: "", // of the function, if there are several of that name
  ...UNZOOMED,
  sort: "", // a column; a leading "-" turns its usual order round
  theme: "",
};

/** @typedef {typeof BLANK} State An empty string means the default. */
/** @typedef {keyof typeof UNZOOMED} ZoomKey */

/**
 * @typedef {object} Screen
 * @property {() => void} show follows the state
 * @property {() => () => void} bookmark gives a function that scrolls back to where it is now
 */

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
  #screen;
  /** @type {Map<string, () => void>} by address */
  #bookmarks = new Map();
  #pendingWrite = 0;

  /** @param {Screen} screen */
  constructor(screen) {
    this.#screen = screen;
    addEventListener("popstate", () => this.#return());
  }

  /**
   * Takes a step that Back undoes.
   * @param {Partial<State>} changes
   */
  go(changes) {
    if (this.#pendingWrite) this.#write();
    this.#bookmark();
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
    this.#screen.show();
  }

  #bookmark() {
    this.#bookmarks.set(address({ ...this.state, theme: "" }), this.#screen.bookmark());
  }

  /** The theme is no step, so Back leaves it as it is. */
  #return() {
    clearTimeout(this.#pendingWrite);
    this.#bookmark();
    const given = readAddress();
    this.preview({ ...given, theme: this.state.theme || given.theme });
    this.#bookmarks.get(address({ ...given, theme: "" }))?.();
    if (given.theme !== this.state.theme) this.#write();
  }

  #write() {
    clearTimeout(this.#pendingWrite);
    this.#pendingWrite = 0;
    history.replaceState(null, "", address(this.state));
  }
}
