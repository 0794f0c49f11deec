// A flame graph that scrolls and zooms, under the pointer or the keyboard.

/** @import { Box } from "./boxes.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Scene } from "./painter.js" */
/** @import { Label } from "./profile.js" */
import { element } from "./dom.js";
import { MIN_BOX_WIDTH, Painter, ROW_HEIGHT } from "./painter.js";

const ZOOM_MS = 160;
const GUTTER = 16; // in pixels, as in page.css

/**
 * @typedef {object} Listener
 * @property {(box: Box | undefined, x: number, y: number) => void} onMark in window coordinates
 * @property {() => void} onZoom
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
  /** @type {Scene} */
  #scene;
  #zoom = { start: 0, end: 0, time: -Infinity }; // where and when the latest one began
  #isPaintDue = false;
  /** @type {Box | undefined} under the pointer, or chosen by the keyboard */
  #marked;
  #isMarkedByKey = false;

  /**
   * @param {Box} root
   * @param {Palette} palette
   * @param {Listener} listener
   */
  constructor(root, palette, listener) {
    this.#painter = new Painter(this.#canvas, palette);
    this.#listener = listener;
    this.#scene = { root, focus: root, start: root.start, end: root.end, top: 0 };
    palette.onChange(() => this.#repaint());
    new ResizeObserver(() => this.#layOut()).observe(this.element);
    addEventListener("resize", () => this.#repaint()); // also when the pixel density changes
    this.element.addEventListener("scroll", () => this.#scroll());
    this.element.addEventListener("keydown", (event) => this.#press(event));
    this.#canvas.addEventListener("pointermove", (event) => this.#point(event));
    this.#canvas.addEventListener("pointerleave", () => this.#mark(undefined));
    this.#canvas.addEventListener("click", (event) => {
      const box = this.#boxAt(event);
      if (box) this.zoomTo(box);
    });
  }

  get isZoomed() {
    return this.#scene.focus !== this.#scene.root;
  }

  /** @param {Box} root */
  show(root) {
    Object.assign(this.#scene, { root, start: root.start, end: root.end });
    this.zoomOut();
  }

  /** @param {Box} focus */
  zoomTo(focus) {
    const { start, end } = this.#scene;
    const isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.#zoom = { start, end, time: isStill ? -Infinity : performance.now() };
    this.#scene.focus = focus;
    this.#layOut();
    this.#listener.onZoom();
  }

  zoomOut() {
    this.#mark(undefined);
    this.zoomTo(this.#scene.root);
    this.element.scrollTop = 0;
  }

  /** @param {Set<Label> | undefined} matches */
  highlight(matches) {
    this.#scene.matches = matches;
    this.#repaint();
  }

  zoomToWidestMatch() {
    const { root, matches } = this.#scene;
    /** @type {Box | undefined} */
    let widest;
    root.walk((box) => {
      if (widest && box.call.total <= widest.call.total) return false;
      if (matches?.has(box.call.label)) widest = box;
      return widest !== box;
    });
    if (!widest) return;
    this.zoomTo(widest);
    this.element.scrollTop = widest.depth * ROW_HEIGHT - this.#painter.height / 3;
    this.element.focus();
    this.#choose(widest);
  }

  /** Makes the sheet as tall as the boxes that are wide enough to see. */
  #layOut() {
    const { focus } = this.#scene;
    const scrollbar = this.element.offsetWidth - this.element.clientWidth;
    this.#painter.width = Math.max(
      this.element.offsetWidth - GUTTER - Math.max(scrollbar, GUTTER),
      1,
    );
    this.#painter.height = this.element.clientHeight;
    const minWeight = (focus.call.total * MIN_BOX_WIDTH) / this.#painter.width;
    let depth = 0;
    focus.walk((box) => {
      depth = Math.max(depth, box.depth);
      return box.call.total >= minWeight;
    });
    this.#sheet.style.height = `${(depth + 2) * ROW_HEIGHT}px`;
    this.#repaint();
  }

  #repaint() {
    if (this.#isPaintDue) return;
    this.#isPaintDue = true;
    requestAnimationFrame(() => {
      this.#isPaintDue = false;
      const scene = this.#scene;
      const left = Math.max(1 - (performance.now() - this.#zoom.time) / ZOOM_MS, 0) ** 3;
      scene.start = scene.focus.start + (this.#zoom.start - scene.focus.start) * left;
      scene.end = scene.focus.end + (this.#zoom.end - scene.focus.end) * left;
      scene.top = this.element.scrollTop;
      this.#painter.paint(scene);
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
    const { root, start, end, top } = this.#scene;
    const canvas = this.#canvas.getBoundingClientRect();
    const weightPerPixel = (end - start) / canvas.width;
    const weight = start + (clientX - canvas.left) * weightPerPixel;
    const depth = Math.floor((clientY - canvas.top + top) / ROW_HEIGHT);
    /** @type {Box | undefined} */
    let box = root;
    while (box && box.depth < depth) {
      if (box.call.total < MIN_BOX_WIDTH * weightPerPixel) return undefined;
      box = box.children.find((child) => weight < child.end);
    }
    return box;
  }

  /** @param {PointerEvent} event */
  #point(event) {
    const box = this.#boxAt(event);
    this.#canvas.style.cursor = box ? "pointer" : "";
    this.#mark(box, event.clientX, event.clientY);
  }

  /** @param {Box | undefined} box */
  #mark(box, x = 0, y = 0) {
    this.#marked = box;
    this.#isMarkedByKey = false;
    this.#placeOutline();
    this.#listener.onMark(box, x, y);
  }

  #placeOutline() {
    this.#outline.hidden = !this.#marked;
    if (!this.#marked) return;
    const { x, y, width } = this.#painter.place(this.#marked, { ...this.#scene, top: 0 });
    const size = { width: `${Math.max(width - 1, 0)}px`, height: `${ROW_HEIGHT - 1}px` };
    Object.assign(this.#outline.style, { left: `${x}px`, top: `${y}px`, ...size });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const [marked, focus] = [this.#marked, this.#scene.focus];
    if (event.key === "Enter" && marked) this.zoomTo(marked);
    else if (event.key in MOVES)
      this.#choose(marked ? (MOVES[event.key](marked) ?? marked) : focus);
    else return;
    event.preventDefault();
  }

  /**
   * Marks a box for the keyboard, and brings it into view.
   * @param {Box} box
   */
  #choose(box) {
    const { focus } = this.#scene;
    const isInView = box.start < focus.end && box.end > focus.start;
    const isUnderAPixel = box.call.total * this.#painter.width < focus.call.total;
    if (!isInView || isUnderAPixel) this.zoomTo(box);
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
    const { x, y } = this.#painter.place(box, this.#scene);
    const isInView = y > -ROW_HEIGHT && y < canvas.height;
    this.#listener.onMark(isInView ? box : undefined, canvas.left + x, canvas.top + y + 12);
  }
}
