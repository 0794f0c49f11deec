// What each binary costs, and each source line.

/** @import { App } from "../main.js" */
/** @import { Label, Line } from "../model/profile.js" */
/** @import { Slice } from "../model/slice.js" */
import { binaryCell, costCell, nameCell } from "../widgets/cells.js";
import { element } from "../widgets/dom.js";
import { baseName } from "../model/format.js";
import { swatch } from "../widgets/legend.js";
import { List, pointedList, row } from "../widgets/list.js";
import { ROOT, isFunction } from "../model/profile.js";
import { Memo } from "../model/scene.js";

/**
 * @typedef {{label: Label, self: number, total: number}} BinarySum The label is any in the binary.
 * @typedef {Line & {self: number}} LineSum
 */

/** @param {Slice} slice */
function sumBinaries({ profile, tree, self, total }) {
  /** @type {Map<string, number>} */
  const firsts = new Map();
  for (const { binary, number } of profile.labels.filter(isFunction)) firsts.set(binary, number);
  const keys = profile.labels.map((label) =>
    isFunction(label) ? (firsts.get(label.binary) ?? ROOT) : ROOT,
  );
  const outermost = tree.outermostBy(keys);
  const sums = profile.labels.map((label) => ({ label, self: 0, total: 0 }));
  for (let call = ROOT + 1; call < tree.size; call++) {
    const sum = sums[keys[tree.labelNumber[call]]];
    sum.self += self[call];
    sum.total += outermost[call] * total[call];
  }
  return sums
    .filter((sum) => sum.total && isFunction(sum.label))
    .sort((a, b) => b.self - a.self || b.total - a.total);
}

/** @param {Slice} slice */
function sumLines({ profile: { nodes, frames, hasCallSites }, nodeSelf }) {
  if (hasCallSites) return [];
  const weights = new Float64Array(frames.length);
  for (let node = ROOT + 1; node < nodes.size; node++) weights[nodes.frame[node]] += nodeSelf[node];
  /** @type {Map<string, LineSum>} */
  const sums = new Map();
  frames.forEach((lines, frame) => {
    if (!weights[frame]) return;
    const line = lines[lines.length - 1];
    const key = `${line.label.number} ${line.number} ${line.file}`;
    sums.set(key, { ...line, self: (sums.get(key)?.self ?? 0) + weights[frame] });
  });
  return [...sums.values()].sort((a, b) => b.self - a.self);
}

/** @param {string[]} titles of which the first `numbers` are of costs */
function heading(titles, numbers = 1) {
  const cells = titles.map((title, i) =>
    element("div", { role: "columnheader", class: i < numbers ? "number" : "" }, title),
  );
  return element("div", { class: "row heading", role: "row" }, ...cells);
}

export class TotalsView {
  hint = "Double click: only that binary, or the line's source";
  #app;
  /** @type {List<BinarySum>} */
  #binaries;
  /** @type {List<LineSum>} */
  #lines;
  #shown = new Memo();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#binaries = new List(
      {
        name: "Binaries",
        render: (sum) => this.#renderBinary(sum),
        onOpen: ({ label }) => app.store.go({ only: label.binary }),
      },
      heading(["Self", "Total", "Binary or file"], 2),
    );
    this.#lines = new List(
      {
        name: "Lines",
        render: (sum) => this.#renderLine(sum),
        onOpen: ({ label }) => app.open("source", label),
      },
      heading(["Self", "Line", "Function"]),
    );
    const panes = [
      element("div", { class: "pane binaries" }, this.#binaries.element),
      element("div", { class: "pane lines" }, this.#lines.element),
    ];
    panes[1].hidden = app.scene.profile.hasCallSites;
    const holder = element("div", { class: "panes" }, ...panes);
    this.element = element("section", { class: "view totals" }, holder);
    this.keys = {
      ArrowLeft: () => this.#binaries.element.focus(),
      ArrowRight: () => this.#lines.element.focus(),
      b: () =>
        app.store.go({ only: app.store.state.only ? "" : (this.#pointedSum?.label.binary ?? "") }),
    };
  }

  get #pointedSum() {
    return pointedList([this.#binaries, this.#lines])?.pointed;
  }

  /** A binary's row stands for no one function. */
  get pointed() {
    const sum = this.#pointedSum;
    return sum && "file" in sum ? sum.label : undefined;
  }

  show() {
    const { slice } = this.#app.scene;
    this.#shown.get([slice], () => {
      this.#binaries.show(sumBinaries(slice));
      this.#lines.show(sumLines(slice));
    });
  }

  focus() {
    this.#binaries.element.focus();
  }

  /** @param {BinarySum} sum */
  #renderBinary({ label, self, total }) {
    const { scene, palette } = this.#app;
    const { slice } = scene;
    const name = element("span", { title: label.binary }, swatch(palette, label), label.place);
    return row([costCell(slice, self, slice.weight), costCell(slice, total, slice.weight), name]);
  }

  /** @param {LineSum} sum */
  #renderLine({ label, file, number, self }) {
    const place = element(
      "span",
      { title: file },
      `${label.language ? label.place : baseName(file)}:${number}`,
    );
    return row([
      costCell(this.#app.scene.slice, self, this.#lines.items[0].self),
      number ? place : binaryCell(label),
      nameCell(this.#app, label, false),
    ]);
  }
}
