// The call tree as a table whose rows open and close, the heaviest callee first.

/** @import { Box } from "../model/boxes.js" */
/** @import { App } from "../main.js" */
/** @import { ZoomKey } from "../model/state.js" */
import { topDownBoxes } from "../model/boxes.js";
import { MatchTour } from "../model/match_tour.js";
import { binaryCell, costCell, nameCell } from "../widgets/cells.js";
import { element } from "../widgets/dom.js";
import { List, row } from "../widgets/list.js";
import { Memo } from "../model/scene.js";

const HOT_SHARE = 0.2; // of all: a row with this much starts open
const MAX_HOT_DEPTH = 40;
const OPENED_SHARE = 0.05; // of a row: `*` opens all below it that have this much
const MAX_PLAIN_DEPTH = 12; // while the rows in view are no deeper, each is indented by its depth

/** @param {Box} box */
function lightestFirst({ children }) {
  return [...children].sort((a, b) => b.call.total - a.call.total).reverse();
}

export class TreeView {
  hint = "← →: close or open · *: open what is heavy · Double click: source";
  /** @type {ZoomKey[]} */
  zooms = ["zoom"];
  isLost = false;
  #app;
  #tour = new MatchTour();
  #heading = element("div", { class: "row heading", role: "row" });
  /** @type {List<Box>} */
  #list;
  /** @type {Set<Box>} */
  #opened = new Set();
  #memos = { root: new Memo(), rows: new Memo(), choice: new Memo() };

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#list = new List(
      {
        name: "Call tree",
        render: (box) => this.#render(box),
        onFill: (rows) => this.#indent(rows),
        onChoose: (box) => this.#choose(box),
        onOpen: (box) => app.open("source", box.call.label),
      },
      this.#heading,
    );
    this.element = element("section", { class: "view tree" }, this.#list.element);
    this.keys = {
      ArrowLeft: () => this.#goOut(),
      ArrowRight: () => this.#goIn(),
      "*": () => this.#openHeavy(),
    };
  }

  get pointed() {
    return this.#list.pointed?.call.label;
  }

  get #root() {
    const { slice } = this.#app.scene;
    return this.#memos.root.get([slice], () => {
      const root = topDownBoxes(slice);
      this.#opened.clear();
      this.#openFrom(root, HOT_SHARE);
      return root;
    });
  }

  show() {
    const { slice, state, matches } = this.#app.scene;
    const root = this.#root;
    const { box: chosen, isFound } = root.follow(state.zoom);
    this.isLost = !isFound;
    const before = this.#opened.size;
    for (let box = chosen.parent; box; box = box.parent) this.#opened.add(box);
    if (this.#opened.size > before) this.#fill();
    this.#memos.rows.get([root, matches], () => {
      const titles = slice.countsCalls ? ["Calls", "With callees"] : ["Self", "Total"];
      const cells = [...titles, "Function", "Binary"].map((title, i) =>
        element("div", { role: "columnheader", class: i < titles.length ? "number" : "" }, title),
      );
      this.#heading.replaceChildren(...cells);
      this.#fill();
    });
    const index = this.#list.items.indexOf(chosen);
    this.#memos.choice.get([chosen], () => this.#list.reveal(index));
    this.#list.mark(index);
  }

  focus() {
    this.#list.element.focus();
  }

  /** @param {number} step */
  goToMatch(step) {
    const match = this.#tour.go(this.#root, this.#app.scene, step);
    if (match) this.#choose(match);
  }

  /**
   * @param {Box} top
   * @param {number} share of its total that a row needs
   */
  #openFrom(top, share) {
    top.walk((box) => {
      const opens = box.call.total >= share * top.call.total;
      if (opens) this.#opened.add(box);
      return opens && box.depth < top.depth + MAX_HOT_DEPTH;
    });
  }

  #fill() {
    const rows = [];
    const pending = lightestFirst(this.#root);
    for (let box; (box = pending.pop());) {
      rows.push(box);
      if (this.#opened.has(box)) for (const child of lightestFirst(box)) pending.push(child);
    }
    this.#list.show(rows);
  }

  /**
   * A deep tree has more levels than there is room for. Only the depths that are in view then get a
   * level each, and the rows show their depths.
   * @param {Map<number, HTMLElement>} rows
   */
  #indent(rows) {
    const { items, element: list } = this.#list;
    const depths = [...new Set(Array.from(rows.keys(), (index) => items[index].depth))];
    depths.sort((a, b) => a - b);
    const isDeep = depths.some((depth) => depth > MAX_PLAIN_DEPTH);
    list.classList.toggle("deep", isDeep);
    list.style.setProperty("--levels", `${isDeep ? depths.length : MAX_PLAIN_DEPTH}`);
    for (const [index, made] of rows) {
      const { depth } = items[index];
      made.style.setProperty("--level", `${isDeep ? depths.indexOf(depth) : depth - 1}`);
    }
  }

  /** @param {Box} box */
  #render(box) {
    const { slice, matches } = this.#app.scene;
    const { label, total, self = 0, isInlined } = box.call;
    const handle = element("span", { class: "handle faint" });
    handle.addEventListener("click", (event) => {
      event.stopPropagation(); // or two quick clicks would leave the view
      this.#toggle(box);
      this.#choose(box);
    });
    const branch = element(
      "div",
      { class: "branch" },
      handle,
      nameCell(this.#app, label, isInlined),
    );
    branch.dataset.depth = `${box.depth}`;
    const costs = [self, total].map((weight) => costCell(slice, weight, slice.weight));
    const made = row([...costs, branch, binaryCell(label)], matches?.has(label) ? "related" : "");
    if (box.children.length) made.ariaExpanded = `${this.#opened.has(box)}`;
    made.ariaLevel = `${box.depth}`;
    return made;
  }

  /** @param {Box} box */
  #choose(box) {
    const { store, scene } = this.#app;
    store.amend({ zoom: box.path, ...scene.choice(box.call.label) });
  }

  /** @param {Box} box */
  #toggle(box) {
    if (!this.#opened.delete(box)) this.#opened.add(box);
    this.#refill(box);
  }

  /** @param {Box} current */
  #refill(current) {
    this.#fill();
    this.#list.mark(this.#list.items.indexOf(current));
  }

  #goIn() {
    const box = this.#list.current ?? this.#root;
    const heaviest = lightestFirst(box).at(-1);
    if (heaviest && this.#opened.has(box)) this.#choose(heaviest);
    else if (heaviest) this.#toggle(box);
  }

  #goOut() {
    const box = this.#list.current;
    if (box?.children.length && this.#opened.has(box)) this.#toggle(box);
    else if (box?.parent?.parent) this.#choose(box.parent);
  }

  #openHeavy() {
    const box = this.#list.current ?? this.#root;
    this.#openFrom(box, OPENED_SHARE);
    this.#refill(box);
  }
}
