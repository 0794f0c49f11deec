// The overlay that lists the keys.

import { button, element } from "../widgets/dom.js";

/** Keys are set apart by spaces. */
const SECTIONS = {
  Everywhere: {
    "1 – 8": "Change the view",
    "/": "Search; Enter goes to the best match",
    "n p": "Next or previous match",
    "Ctrl+C": "Copy the name of the function pointed at",
    "c s": "Callers, or source, of the function pointed at",
    i: "Invert the flame graph",
    m: "Next metric",
    t: "Go to the timeline, and back",
    d: "Dark or light",
    Esc: "Undo the zoom, the search, the filters, the range, the threads",
    "Alt+←": "Back",
  },
  Stacks: {
    x: "Leave out stacks with the function pointed at",
    r: "Only that function and its callees",
    b: "Only what ran in its binary or file",
    f: "Fold a runtime's frames, show all, or only the language's",
    l: "Fold or show inlined functions",
    w: "Hide or show idle time",
  },
  Timeline: {
    "← →": "Select a range, and move it",
    "+ -": "Widen or narrow the range",
    z: "Zoom into the range, and out",
    "↑ ↓": "Choose a thread; with Shift, add it",
    Space: "Add or remove the thread, as Ctrl+click does",
  },
  "Flame graphs": { "↑ ↓ ← →": "Move between boxes", Enter: "Zoom into the box" },
  "Call tree": { "← →": "Close or open the row", "*": "Open all that is heavy below it" },
  "Tables and source": {
    "↑ ↓": "Move between rows",
    "← →": "Change the side, or the column that sorts",
    Enter: "Open the function, or follow the jump",
    "n p": "In Source: next or previous line, by cost",
  },
};

export function helpDialog() {
  const sections = Object.entries(SECTIONS).map(([title, actions]) => {
    const pairs = Object.entries(actions).flatMap(([keys, action]) => {
      const caps = keys.split(" ").map((key) => (key === "–" ? key : element("kbd", {}, key)));
      return [element("dt", {}, ...caps), element("dd", {}, action)];
    });
    return element("section", {}, element("h3", {}, title), element("dl", {}, ...pairs));
  });
  const dialog = element("dialog", { "aria-label": "Keys" });
  const close = button("Close", () => dialog.close());
  dialog.append(
    element("div", { class: "title" }, element("h2", {}, "Keys"), close),
    element("div", { class: "keys" }, ...sections),
  );
  dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
  return dialog;
}
