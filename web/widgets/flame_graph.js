// A flame graph that scrolls and zooms, under the pointer or the keyboard.

/** @import { Box } from "../model/boxes.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Picture } from "./painter.js" */
/** @import { Anchor } from "./tooltip.js" */
/** @import { Label } from "../model/profile.js" */
import { element } from "./dom.js";
import { Painter, ROW_HEIGHT } from "./painter.js";
import { onThemeChange } from "./theme.js";

const ZOOM_MS = 160;
const GUTTER = 16; // in pixels, as in page.css

/**
 * @typedef {object} Listener
 * @property {(box: Box | undefined, anchor?: Anchor) => void} onMark
 * @property {(box: Box) => void} onZoom asks for it: the graph zooms only when it is told to
 * @property {(box: Box) => void} onOpen after a double click
 */

/**
 * @param {Box} box
 * @param {number} step
 */
function sibling(box, step) {
  return box.parent?.children[box.parent.children.indexOf(box) + step];
}

/** @type {Record<string, (box: Box) => Box | undefined>} */
const MOVES = {
  ArrowUp: (box) => box.parent,
  ArrowDown: (box) => [...box.children].sort((a, b) => b.call.total - a.call.total)[0],
  ArrowLeft: (box) => sibling(box, -1),
  ArrowRight: (box) => sibling(box, 1),
};

export class FlameGraph {
  #canvas = element("canvas");
  #outline = element("div", { class: "outline", hidden: "" }); // moves without a repaint
  #sheet = element("div", { class: "sheet" }, this.#canvas, this.#outline);
  element = element(
    "div",
    { class: "scroller", tabindex: "0", role: "application", "aria-label": "Flame graph" },
    this.#sheet,
  );
  #painter;
  #listener;
  /** @type {Picture} */
  #picture;
  #zoom = { start: 0, end: 0, time: -Infinity }; // where and when the latest one began
  #isPaintDue = false;
  /** @type {Box | undefined} under the pointer, or chosen by the keyboard */
  #marked;
  #isMarkedByKey = false;
  /** @type {Box | undefined} by a first click, whose zoom moves the boxes before the second */
  #clicked;

  /**
   * @param {Box} root
   * @param {Palette} palette
   * @param {Listener} listener
   */
  constructor(root, palette, listener) {
    this.#painter = new Painter(this.#canvas, palette);
    this.#listener = listener;
    this.#picture = { root, focus: root, start: root.start, end: root.end, top: 0 };
    onThemeChange(() => this.#repaint());
    new ResizeObserver(() => this.#layOut()).observe(this.element);
    addEventListener("resize", () => this.#repaint()); // also when the pixel density changes
    this.element.addEventListener("scroll", () => this.#scroll());
    this.element.addEventListener("keydown", (event) => this.#press(event));
    this.#canvas.addEventListener("pointermove", (event) => this.#point(event));
    this.#canvas.addEventListener("pointerleave", () => this.#mark(undefined));
    this.#canvas.addEventListener("click", (event) => {
      if (event.detail < 2) this.#clicked = this.#boxAt(event);
      if (this.#clicked) (event.detail < 2 ? listener.onZoom : listener.onOpen)(this.#clicked);
    });
  }

  /** The box under the pointer, or chosen by the keyboard. */
  get marked() {
    return this.#marked;
  }

  /** The box that is zoomed into. */
  get focus() {
    return this.#picture.focus;
  }

  /**
   * @param {Box} root
   * @param {Box} focus the box to zoom into
   * @param {Set<Label> | undefined} matches
   */
  show(root, focus, matches) {
    const { start, end, ...before } = this.#picture;
    Object.assign(this.#picture, { root, focus, matches });
    if (focus !== before.focus) {
      const isStill = root !== before.root || matchMedia("(prefers-reduced-motion)").matches;
      this.#zoom = { start, end, time: isStill ? -Infinity : performance.now() };
      if (root !== before.root || focus === root) this.unmark();
      this.#layOut();
      const y = focus.depth * ROW_HEIGHT - this.element.scrollTop;
      const isOutOfView = y <= -ROW_HEIGHT || y > this.#painter.height;
      if (isOutOfView && focus !== root) this.#scrollTo(focus);
    }
    this.#repaint();
  }

  unmark() {
    this.#mark(undefined);
  }

  /** @param {Box} box to zoom into, and to mark for the keyboard */
  goTo(box) {
    this.#listener.onZoom(box);
    this.element.focus();
    if (box.depth * ROW_HEIGHT > this.element.scrollTop + this.#painter.height / 2)
      this.#scrollTo(box);
    this.#choose(box);
  }

  /** @param {Box} box */
  #scrollTo(box) {
    this.element.scrollTop = box.depth * ROW_HEIGHT - this.#painter.height / 3;
  }

  /**
   * Makes the sheet as tall as the boxes that are wide enough to see, and so tall that a zoom need
   * not move the rows.
   */
  #layOut() {
    const { focus } = this.#picture;
    const scrollbar = this.element.offsetWidth - this.element.clientWidth;
    this.#painter.width = Math.max(
      this.element.offsetWidth - GUTTER - Math.max(scrollbar, GUTTER),
      1,
    );
    this.#painter.height = this.element.clientHeight;
    let depth = 0;
    focus.walk((box) => {
      if (!this.#painter.shows(box, focus)) return false;
      depth = Math.max(depth, box.depth);
      return true;
    });
    const below = focus.depth * ROW_HEIGHT + this.#painter.height;
    this.#sheet.style.height = `${Math.max((depth + 2) * ROW_HEIGHT, below)}px`;
    this.#repaint();
  }

  #repaint() {
    if (this.#isPaintDue) return;
    this.#isPaintDue = true;
    requestAnimationFrame(() => {
      this.#isPaintDue = false;
      if (!this.element.isConnected) return;
      const picture = this.#picture;
      const left = Math.max(1 - (performance.now() - this.#zoom.time) / ZOOM_MS, 0) ** 3;
      picture.start = picture.focus.start + (this.#zoom.start - picture.focus.start) * left;
      picture.end = picture.focus.end + (this.#zoom.end - picture.focus.end) * left;
      picture.top = this.element.scrollTop;
      this.#painter.paint(picture);
      if (left > 0) this.#repaint();
      this.#placeOutline();
      if (this.#marked && this.#isMarkedByKey) this.#announce(this.#marked);
    });
  }

  #scroll() {
    if (!this.#isMarkedByKey) this.#mark(undefined);
    this.#repaint();
  }

  /** @param {MouseEvent} event */
  #boxAt({ clientX, clientY }) {
    const { root, start, end, top } = this.#picture;
    const canvas = this.#canvas.getBoundingClientRect();
    const weight =
      start + ((Math.floor(clientX - canvas.left) + 0.5) * (end - start)) / canvas.width;
    const depth = Math.floor((clientY - canvas.top + top) / ROW_HEIGHT);
    /** @type {Box | undefined} */
    let box = root;
    while (box && box.depth < depth) {
      box = box.children.find((child) => weight < child.end);
    }
    return box;
  }

  /** @param {PointerEvent} event */
  #point(event) {
    const box = this.#boxAt(event);
    this.#canvas.style.cursor = box ? "pointer" : "";
    this.#mark(box, { x: event.clientX, y: event.clientY });
  }

  /**
   * @param {Box | undefined} box
   * @param {Anchor} [anchor]
   */
  #mark(box, anchor) {
    this.#marked = box;
    this.#isMarkedByKey = false;
    this.#placeOutline();
    this.#listener.onMark(box, anchor);
  }

  #placeOutline() {
    this.#outline.hidden = !this.#marked;
    if (!this.#marked) return;
    const { x, y, width } = this.#painter.place(this.#marked, { ...this.#picture, top: 0 });
    const size = { width: `${Math.max(width - 1, 0)}px`, height: `${ROW_HEIGHT - 1}px` };
    Object.assign(this.#outline.style, { left: `${x}px`, top: `${y}px`, ...size });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const [marked, focus] = [this.#marked, this.#picture.focus];
    if (event.key === "Enter" && marked) this.#listener.onZoom(marked);
    else if (!event.shiftKey && event.key in MOVES)
      this.#choose(marked ? (MOVES[event.key](marked) ?? marked) : focus);
    else return;
    event.preventDefault();
  }

  /**
   * Marks a box for the keyboard, and brings it into view.
   * @param {Box} box
   */
  #choose(box) {
    const { focus } = this.#picture;
    const isInView = box.start < focus.end && box.end > focus.start;
    const isUnderAPixel = box.call.total * this.#painter.width < focus.call.total;
    if (!isInView || isUnderAPixel) this.#listener.onZoom(box);
    const y = box.depth * ROW_HEIGHT;
    const lowest = y + 2 * ROW_HEIGHT - this.#painter.height;
    this.element.scrollTop = Math.max(Math.min(this.element.scrollTop, y), lowest);
    this.#marked = box;
    this.#isMarkedByKey = true;
    this.#repaint();
  }

  /** @param {Box} box */
  #announce(box) {
    const canvas = this.#canvas.getBoundingClientRect();
    const { x, y } = this.#painter.place(box, this.#picture);
    const isInView = y > -ROW_HEIGHT && y < canvas.height;
    const anchor = { x: canvas.left + x, y: canvas.top + y, isByKey: true };
    this.#listener.onMark(isInView ? box : undefined, anchor);
  }
}
