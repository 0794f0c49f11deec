// The call tree as a table whose rows open and close, the heaviest callee first.

/** @import { Box } from "../model/boxes.js" */
/** @import { App } from "../main.js" */
import { topDownBoxes } from "../model/boxes.js";
import { binaryCell, costCell, nameCell } from "../widgets/cells.js";
import { element } from "../widgets/dom.js";
import { List, row } from "../widgets/list.js";
import { Memo } from "../model/scene.js";
import { isDark } from "../widgets/theme.js";

const HOT_SHARE = 0.2; // of all: a row with this much starts open
const MAX_HOT_DEPTH = 40;
const OPENED_SHARE = 0.05; // of a row: `*` opens all below it that have this much

/** @param {Box} box */
function lightestFirst({ children }) {
  return [...children].sort((a, b) => b.call.total - a.call.total).reverse();
}

export class TreeView {
  hint = "← →: close or open · *: open what is heavy · Double click: source";
  #app;
  #heading = element("div", { class: "row heading", role: "row" });
  /** @type {List<Box>} */
  #list;
  /** @type {Set<Box>} */
  #opened = new Set();
  #memos = { root: new Memo(), rows: new Memo() };

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#list = new List(
      {
        name: "Call tree",
        render: (box) => this.#render(box),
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
    return this.#list.current?.call.label;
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
    const chosen = root.follow(state.zoom);
    const before = this.#opened.size;
    for (let box = chosen.parent; box; box = box.parent) this.#opened.add(box);
    if (this.#opened.size > before) this.#fill();
    this.#memos.rows.get([root, matches, isDark()], () => {
      const titles = slice.countsCalls ? ["With callees", "Calls"] : ["Total", "Self"];
      const cells = [...titles, "Function", "Binary"].map((title, i) =>
        element("div", { role: "columnheader", class: i < titles.length ? "number" : "" }, title),
      );
      this.#heading.replaceChildren(...cells);
      this.#fill();
    });
    this.#list.reveal(this.#list.items.indexOf(chosen));
  }

  focus() {
    this.#list.element.focus();
  }

  goToMatch() {
    const match = this.#root.widest(this.#app.scene.matches);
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
    branch.style.setProperty("--depth", `${box.depth - 1}`);
    const costs = [total, self].map((weight) => costCell(slice, weight, slice.weight));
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
