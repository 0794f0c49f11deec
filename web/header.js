// What was recorded, and how far it can be trusted.

/** @import { Caveat, Overview } from "./profile.js" */
import { element } from "./dom.js";

/** @param {Caveat} caveat */
function caveatItem({ text, is_warning, places, remedy }) {
  return element(
    "li",
    {},
    element("div", is_warning ? { class: "warning" } : {}, text),
    ...places.map((place) => element("div", { class: "code" }, place)),
    element("div", { class: "faint" }, remedy),
  );
}

/**
 * One line, which shows the first warning and opens to the whole list.
 * @param {Overview} overview
 */
function trustDetails({ words, tracing, trust: { caveats } }) {
  const warning = caveats.find(({ is_warning }) => is_warning);
  const verdict = words.wholeness || (tracing ? "No calls" : "No stacks");
  const summary = element(
    "summary",
    {},
    element("span", { class: warning ? "verdict warning" : "verdict" }, verdict),
  );
  if (warning) summary.append(element("span", { class: "gist one-line" }, warning.text));
  if (caveats.length === 0) return element("div", { class: "trust" }, ...summary.children);
  const notes = caveats.length === 1 ? "1 note" : `${caveats.length} notes`;
  summary.append(element("span", { class: "opener" }, notes));
  const list = element("ul", { class: "caveats" }, ...caveats.map(caveatItem));
  return element("details", { class: "trust" }, summary, list);
}

/** @param {Overview} overview */
export function header(overview) {
  const { recording, words } = overview;
  return [
    element(
      "div",
      { class: "title" },
      element("h1", { class: "code one-line", title: recording.command }, recording.command),
      element("span", { class: "brand" }, "backstay"),
    ),
    element(
      "div",
      { class: "faint" },
      [words.recording, words.filtering, words.width].filter(Boolean).join(". "),
    ),
    trustDetails(overview),
  ];
}
