// The flame graph with its toolbar, legend and shortcuts.

/** @import { Box } from "./boxes.js" */
/** @import { Profile } from "./profile.js" */
import { invertedBoxes, topDownBoxes } from "./boxes.js";
import { element } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { legend } from "./legend.js";
import { Palette } from "./palette.js";
import { Search } from "./search.js";
import { Tooltip } from "./tooltip.js";

const HINT = "Click or Enter: zoom · Esc: reset · /: search · i: invert · arrows: move";

const DIRECTIONS = [
  { name: "Top down", title: "Callers above their callees", boxes: topDownBoxes },
  { name: "Inverted", title: "Running functions above their callers", boxes: invertedBoxes },
];

export class FlameView {
  #profile;
  #graph;
  #search;
  #direction = 0;
  /** @type {Box[]} by direction, once it has been shown */
  #roots;
  #reset = element("button", { disabled: "" }, "Reset zoom");
  #choices = DIRECTIONS.map(({ name, title }, i) =>
    element("button", { title, "aria-pressed": String(i === 0) }, name),
  );

  /** @param {Profile} profile */
  constructor(profile) {
    const palette = new Palette(profile);
    const tooltip = new Tooltip(profile);
    this.#profile = profile;
    this.#roots = [DIRECTIONS[0].boxes(profile)];
    this.#graph = new FlameGraph(this.#roots[0], palette, {
      onMark: (box, x, y) => tooltip.show(box, x, y),
      onZoom: () => (this.#reset.disabled = !this.#graph.isZoomed),
    });
    this.#search = new Search(profile, (matches) => this.#graph.highlight(matches));
    this.#choices.forEach((button, i) => button.addEventListener("click", () => this.#turn(i)));
    this.#reset.addEventListener("click", () => {
      this.#graph.zoomOut();
      this.focus();
    });

    const choice = element("div", { class: "choice", role: "group" }, ...this.#choices);
    const { outcome, field } = this.#search;
    const hint = element("div", { class: "hint faint one-line" }, HINT);
    this.element = element(
      "section",
      { class: "view" },
      element("div", { class: "toolbar" }, choice, this.#reset, outcome, field),
      this.#graph.element,
      element("footer", {}, legend(profile, palette), hint),
      tooltip.element,
    );
  }

  focus() {
    this.#graph.element.focus();
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {boolean} whether the key meant something
   */
  press({ key, target }) {
    const { field } = this.#search;
    if (key === "Escape") {
      if (target === field || !this.#graph.isZoomed) this.#search.clear();
      if (target !== field) this.#graph.zoomOut();
      this.focus();
    } else if (target === field) {
      if (key !== "Enter") return false;
      this.#graph.zoomToWidestMatch();
    } else if (key === "/") {
      field.focus();
      field.select();
    } else if (key.toLowerCase() === "i") {
      this.#turn(1 - this.#direction);
    } else {
      return false;
    }
    return true;
  }

  /** @param {number} direction */
  #turn(direction) {
    this.#direction = direction;
    this.#choices.forEach((button, i) => button.setAttribute("aria-pressed", `${i === direction}`));
    this.#graph.show((this.#roots[direction] ??= DIRECTIONS[direction].boxes(this.#profile)));
    this.focus();
  }
}
