// A table of all functions, which any column sorts.

/** @import { App } from "../main.js" */
/** @import { Label } from "../model/profile.js" */
import { binaryCell, costCell, nameCell } from "../widgets/cells.js";
import { button, element } from "../widgets/dom.js";
import { duration } from "../model/format.js";
import { List, row } from "../widgets/list.js";
import { Memo } from "../model/scene.js";
import { Slice } from "../model/slice.js";

/**
 * @typedef {object} Column Numbers sort from the largest down, and text from A to Z.
 * @property {string} key in the state
 * @property {string} title
 * @property {string} width
 * @property {(label: Label) => number | string} value
 * @property {(label: Label) => Node | string} cell
 */

/**
 * @param {Slice} slice
 * @param {"self" | "total"} key
 * @param {string} title
 * @returns {Column}
 */
function costColumn(slice, key, title) {
  const weights = slice.byLabel[key];
  const most = weights.reduce((a, b) => Math.max(a, b));
  const cell = (/** @type {Label} */ { number }) => costCell(slice, weights[number], most);
  return { key, title, width: "var(--cost)", value: ({ number }) => weights[number], cell };
}

/**
 * A timed trace shows its calls and its time together, whichever is chosen.
 * @param {Slice} slice
 * @returns {Column[]}
 */
function traceColumns(slice) {
  const { profile, tree, filter, countsCalls } = slice;
  const metric = profile.metrics.find((each) => (countsCalls ? each.timesCalls : each.countsCalls));
  if (!metric || !slice.metric.isOfCalls) return [];
  const other = new Slice(profile, tree, { ...filter, metric });
  const [calls, time] = countsCalls ? [slice, other] : [other, slice];
  const perCall = (/** @type {Label} */ { number }) =>
    calls.byLabel.self[number] && time.byLabel.total[number] / calls.byLabel.self[number];
  const cell = (/** @type {Label} */ label) =>
    element("span", { class: "number" }, perCall(label) ? duration(perCall(label)) : "");
  const others = countsCalls
    ? [costColumn(time, "self", "Self time"), costColumn(time, "total", "Total time")]
    : [costColumn(calls, "self", "Calls")];
  return [
    ...others.map((column) => ({
      ...column,
      key: `${column.key}-${metric.name}`,
      width: "var(--short-cost)",
    })),
    { key: "per-call", title: "Per call", width: "90px", value: perCall, cell },
  ];
}

/**
 * @param {App} app
 * @returns {Column[]}
 */
function columnsOf(app) {
  const { slice } = app.scene;
  const { name } = slice.metric;
  /** @type {Column} */
  const names = {
    key: "name",
    title: "Function",
    width: "minmax(200px, 1fr)",
    value: (label) => label.name.toLowerCase(),
    cell: (label) => nameCell(app, label, !slice.byLabel.isCalled[label.number]),
  };
  /** @type {Column} */
  const binaries = {
    key: "binary",
    title: slice.profile.labels.some(({ language }) => language) ? "File" : "Binary",
    width: "var(--place)",
    value: ({ place }) => place.toLowerCase(),
    cell: binaryCell,
  };
  return [
    costColumn(slice, "self", slice.countsCalls ? "Calls" : `Self ${name}`),
    costColumn(slice, "total", slice.countsCalls ? "With callees" : `Total ${name}`),
    ...traceColumns(slice),
    names,
    ...(slice.profile.labels.some(({ binary }) => binary) ? [binaries] : []),
  ];
}

export class FunctionsView {
  hint = "Double click: callers and callees · s: source · x: leave out · r: only its callees";
  #app;
  #heading = element("div", { class: "row heading", role: "row" });
  /** @type {List<Label>} */
  #list;
  /** @type {Column[]} */
  #columns = [];
  #memos = { columns: new Memo(), rows: new Memo(), choice: new Memo() };

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#list = new List(
      {
        name: "Functions",
        render: (label) => row(this.#columns.map(({ cell }) => cell(label))),
        onChoose: (label) => app.store.amend(app.scene.choice(label)),
        onOpen: (label) => app.open("callers", label),
      },
      this.#heading,
    );
    this.element = element("section", { class: "view" }, this.#list.element);
    this.keys = { ArrowLeft: () => this.#sortByNext(-1), ArrowRight: () => this.#sortByNext(1) };
  }

  get pointed() {
    return this.#list.pointed;
  }

  /** The column that sorts. */
  get #sorter() {
    const wanted = this.#app.scene.state.sort.replace(/^-/, "");
    return this.#columns.find(({ key }) => key === wanted) ?? this.#columns[0];
  }

  show() {
    const { slice, state, matches, chosen } = this.#app.scene;
    this.#columns = this.#memos.columns.get([slice], () => columnsOf(this.#app));
    this.#memos.rows.get([slice, matches, state.sort], () => this.#fill());
    // A new order or search starts at the top; only a new choice is scrolled to.
    const index = chosen ? this.#list.items.indexOf(chosen) : -1;
    this.#memos.choice.get([chosen], () => this.#list.reveal(index));
    this.#list.mark(index);
  }

  focus() {
    this.#list.element.focus();
  }

  #fill() {
    const { slice, state, matches } = this.#app.scene;
    const { value } = this.#sorter;
    const { total } = slice.byLabel;
    const isText = typeof value(slice.functions[0]) === "string";
    const direction = isText === state.sort.startsWith("-") ? -1 : 1;
    const labels = slice.functions
      .filter((label) => matches?.has(label) ?? true)
      .map((label) => ({ label, key: value(label) }))
      .sort(
        (a, b) =>
          direction * (+(a.key > b.key) - +(a.key < b.key)) ||
          total[b.label.number] - total[a.label.number],
      )
      .map(({ label }) => label);
    const widths = this.#columns.map(({ width }) => width).join(" ");
    this.#list.element.style.setProperty("--columns", widths);
    this.#heading.replaceChildren(...this.#columns.map((column) => this.#title(column, direction)));
    this.#list.element.scrollTop = 0;
    this.#list.show(labels);
  }

  /**
   * @param {Column} column
   * @param {number} direction of the column that sorts
   */
  #title(column, direction) {
    const { store, scene } = this.#app;
    const sorts = column === this.#sorter;
    const sort = sorts && !store.state.sort.startsWith("-") ? `-${column.key}` : column.key;
    const order = direction > 0 ? "ascending" : "descending";
    const isNumber = typeof column.value(scene.slice.functions[0]) === "number";
    const choose = () => {
      store.go({ sort });
      this.focus();
    };
    return element(
      "div",
      {
        role: "columnheader",
        "aria-sort": sorts ? order : "none",
        class: isNumber ? "number" : "",
      },
      button(column.title, choose),
    );
  }

  /** @param {number} step */
  #sortByNext(step) {
    const next = this.#columns[this.#columns.indexOf(this.#sorter) + step];
    if (next) this.#app.store.go({ sort: next.key });
  }
}
