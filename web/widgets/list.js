// A list of any length, of which only the rows in view exist. One row may be the current one.

import { dispatchKey, element } from "./dom.js";

const LINE_HEIGHT = 22; // in pixels, as in tables.css

/**
 * @template Item
 * @typedef {object} Behaviour
 * @property {string} name
 * @property {(item: Item) => HTMLElement} render
 * @property {(item: Item, event: MouseEvent | KeyboardEvent) => void} [onChoose] by a click or the
 *   arrows
 * @property {(rows: Map<number, HTMLElement>) => void} [onFill] with the rows in view, by index
 * @property {(item: Item) => void} [onOpen] by a double click or Enter
 */

/** @template Item */
export class List {
  #sheet = element("div", { class: "rows", role: "rowgroup" });
  element = element("div", { class: "list", tabindex: "0", role: "grid" }, this.#sheet);
  #behaviour;
  /** @type {Item[]} */
  #items = [];
  /** @type {Map<number, HTMLElement>} by index */
  #rows = new Map();
  #index = -1;
  #followsPointer = false; // it has moved since the keyboard was used

  /**
   * @param {Behaviour<Item>} behaviour
   * @param {HTMLElement} [heading] stays in view, and is as tall as a row
   */
  constructor(behaviour, heading) {
    this.#behaviour = behaviour;
    this.element.ariaLabel = behaviour.name;
    if (heading) this.element.prepend(heading);
    new ResizeObserver(() => this.redraw()).observe(this.element);
    this.element.addEventListener("scroll", () => this.#fill());
    this.element.addEventListener("keydown", (event) => this.#press(event));
    for (const type of ["pointermove", "wheel"])
      this.element.addEventListener(type, () => (this.#followsPointer = true), { passive: true });
    this.#sheet.addEventListener("click", (event) => {
      // A first click may have scrolled, so the second is for the same row wherever it lands.
      const y = event.clientY - this.#sheet.getBoundingClientRect().top;
      if (event.detail > 1 && behaviour.onOpen) this.#open();
      else this.#choose(Math.floor(y / LINE_HEIGHT), event);
    });
  }

  /** @returns {Item | undefined} */
  get current() {
    return this.#items[this.#index];
  }

  /** The item under the pointer, unless the keyboard was used since. */
  get hovered() {
    const found = [...this.#rows].find(([, made]) => made.matches(":hover"));
    return found && this.#followsPointer ? this.#items[found[0]] : undefined;
  }

  /** The item that a key is meant for. */
  get pointed() {
    return this.hovered ?? this.current;
  }

  get items() {
    return this.#items;
  }

  /** @param {Item[]} items */
  show(items) {
    this.#items = items;
    this.#index = -1;
    this.#sheet.style.height = `${items.length * LINE_HEIGHT}px`;
    this.element.ariaRowCount = `${items.length}`;
    this.redraw();
  }

  /** Renders the rows again. */
  redraw() {
    this.#rows.clear();
    this.#sheet.replaceChildren();
    this.#fill();
  }

  /**
   * Makes a row the current one without telling anybody.
   * @param {number} index or -1
   */
  mark(index) {
    this.#index = index;
    this.#fill();
  }

  /**
   * Marks a row, and centres it if it is out of view.
   * @param {number} index or -1
   */
  reveal(index) {
    const y = index * LINE_HEIGHT - this.element.scrollTop;
    if (index >= 0 && (y < 0 || y > this.#room))
      this.element.scrollTop = (index - Math.floor(this.#room / LINE_HEIGHT / 2)) * LINE_HEIGHT;
    this.#followsPointer = false;
    this.mark(index);
  }

  /** How far below the first row in view the last whole one starts. */
  get #room() {
    return this.element.clientHeight - this.#sheet.offsetTop - LINE_HEIGHT;
  }

  #fill() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.floor(scrollTop / LINE_HEIGHT);
    const end = Math.min(Math.ceil((scrollTop + clientHeight) / LINE_HEIGHT), this.#items.length);
    const rows = new Map();
    for (let index = first; index < end; index++) {
      const made = this.#rows.get(index) ?? this.#behaviour.render(this.#items[index]);
      made.role = "row";
      made.ariaRowIndex = `${index + 1}`;
      made.ariaSelected = `${index === this.#index}`;
      made.style.top = `${index * LINE_HEIGHT}px`;
      rows.set(index, made);
    }
    const isSame =
      rows.size === this.#rows.size && this.#rows.has(first) && this.#rows.has(end - 1);
    this.#rows = rows;
    if (isSame) return;
    this.#behaviour.onFill?.(rows);
    this.#sheet.replaceChildren(...rows.values());
  }

  /**
   * @param {number} wanted
   * @param {MouseEvent | KeyboardEvent} event
   */
  #choose(wanted, event) {
    if (this.#items.length === 0) return;
    this.#followsPointer = false;
    this.#index = Math.max(Math.min(wanted, this.#items.length - 1), 0);
    const y = this.#index * LINE_HEIGHT;
    this.element.scrollTop = Math.min(Math.max(this.element.scrollTop, y - this.#room), y);
    this.#fill();
    this.#behaviour.onChoose?.(this.#items[this.#index], event);
  }

  #open() {
    if (this.current) this.#behaviour.onOpen?.(this.current);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.target !== this.element) return;
    const page = Math.floor(this.#room / LINE_HEIGHT);
    dispatchKey(event, {
      ArrowUp: () => this.#choose(this.#index - 1, event),
      ArrowDown: () => this.#choose(this.#index + 1, event),
      PageUp: () => this.#choose(this.#index - page, event),
      PageDown: () => this.#choose(this.#index + page, event),
      Home: () => this.#choose(0, event),
      End: () => this.#choose(Infinity, event),
      Enter: this.#behaviour.onOpen && (() => this.#open()),
    });
  }
}

/**
 * @param {(Node | string)[]} cells
 * @param {string} kind classes of the row
 */
export function row(cells, kind = "") {
  const wrapped = cells.map((cell) => element("div", { role: "gridcell" }, cell));
  return element("div", { class: `row ${kind}` }, ...wrapped);
}

/**
 * The list in which a key is meant: that under the pointer, or else that with the focus.
 * @template {List<any>} Some
 * @param {Some[]} lists
 */
export function pointedList(lists) {
  return (
    lists.find(({ hovered }) => hovered) ??
    lists.find((list) => list.element === document.activeElement)
  );
}
