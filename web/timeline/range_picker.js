// The timeline's ruler, and the range that is selected on it by the pointer or the keyboard.

/** @import { Span } from "../model/slice.js" */
/** @import { Store } from "../model/state.js" */
import { button, dispatchKey, element } from "../widgets/dom.js";
import { duration, moment } from "../model/format.js";
import { spanText } from "../model/state.js";

// In pixels.
const TICK_SPACING = 80;
const GRIP = 5;

/**
 * @param {Span} window
 * @param {number} width
 */
function ticks([start, end], width) {
  const least = Math.max(((end - start) * TICK_SPACING) / width, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const made = [];
  for (let at = Math.ceil(start / step) * step; at < end - least / 2; at += step) {
    const tick = element("span", {}, moment(at, step));
    tick.style.left = `${(100 * (at - start)) / (end - start)}%`;
    made.push(tick);
  }
  return made;
}

export class RangePicker {
  ruler = element("div", { class: "ruler" });
  #band = element("div", { class: "band" });
  #bounds = element("div", { class: "bounds" });
  /** Lies over the ruler and the tracks. */
  veil = element("div", { class: "veil" }, this.#band, this.#bounds);
  #length = element("span", { class: "one-line" });
  #zoomIn = button("Zoom in", () => this.#zoom());
  #zoomOut = button("Zoom out", () => this.#store.go({ window: "" }));
  #clear = button("Clear", () => this.#store.go({ range: "" }));
  controls = element(
    "div",
    { class: "range" },
    this.#length,
    this.#zoomIn,
    this.#zoomOut,
    this.#clear,
  );
  #store;
  /** @type {Span} */
  #window = [0, 1];
  /** @type {Span | undefined} */
  #range;

  /**
   * @param {Store} store
   * @param {HTMLElement} area in which the pointer and the keys select
   */
  constructor(store, area) {
    this.#store = store;
    area.addEventListener("pointerdown", (event) => this.#drag(event, area));
    area.addEventListener("keydown", (event) => this.#press(event));
  }

  /**
   * @param {Span} window
   * @param {Span | undefined} range
   */
  show(window, range) {
    [this.#window, this.#range] = [window, range];
    const [start, end] = window;
    this.ruler.replaceChildren(...ticks(window, this.ruler.clientWidth || 1));
    this.#band.hidden = this.#bounds.hidden = this.#clear.hidden = !range;
    this.#zoomIn.hidden = !range || spanText(range) === spanText(window);
    this.#zoomOut.hidden = !this.#store.state.window || !this.#zoomIn.hidden;
    this.#length.className = range ? "one-line" : "one-line faint";
    this.#length.textContent = range ? duration((range[1] - range[0]) * 1000) : "Drag to select";
    if (!range) return;
    this.#band.style.left = `${(100 * (range[0] - start)) / (end - start)}%`;
    this.#band.style.width = `${(100 * (range[1] - range[0])) / (end - start)}%`;
    const step = (range[1] - range[0]) / 100;
    this.#bounds.textContent = range.map((at) => moment(at, step)).join(" – ");
    const middle = ((range[0] + range[1]) / 2 - start) / (end - start);
    this.#bounds.style.setProperty("--at", `${100 * Math.max(Math.min(middle, 1), 0)}%`);
  }

  #zoom() {
    if (this.#range) this.#store.go({ window: spanText(this.#range) });
  }

  /**
   * What a drag does that starts at a time. At an edge of the range it moves that edge, and on the
   * ruler within the range, all of it. Elsewhere, and if the range fills the window, it makes anew.
   * @param {number} from
   * @param {number} grip how near to an edge is at it
   * @param {boolean} isOnRuler
   * @returns {(to: number) => Span}
   */
  #gesture(from, grip, isOnRuler) {
    const [start, end] = this.#window;
    const [first, last] = this.#range ?? this.#window;
    /** @type {(anchor: number) => (to: number) => Span} */
    const stretch = (anchor) => (to) => [Math.min(anchor, to), Math.max(anchor, to)];
    if (first <= start && last >= end) return stretch(from);
    if (Math.abs(first - from) < grip) return stretch(last);
    if (Math.abs(last - from) < grip) return stretch(first);
    if (!isOnRuler || from < first || from > last) return stretch(from);
    return (to) => {
      const shift = Math.max(Math.min(to - from, end - last), start - first);
      return [first + shift, last + shift];
    };
  }

  /**
   * A click clears the range. One with a modifier is left to the tracks.
   * @param {PointerEvent} down
   * @param {HTMLElement} area
   */
  #drag(down, area) {
    const { left, right, width, bottom } = this.ruler.getBoundingClientRect();
    if (down.button !== 0 || down.ctrlKey || down.metaKey || down.shiftKey) return;
    if (down.clientX < left - GRIP || down.clientX > right + GRIP || !width) return;
    const [start, end] = this.#window;
    const timeAt = (/** @type {PointerEvent} */ { clientX }) =>
      start + Math.max(Math.min((clientX - left) / width, 1), 0) * (end - start);
    const spanTo = this.#gesture(
      timeAt(down),
      (GRIP * (end - start)) / width,
      down.clientY < bottom,
    );
    let range = "";
    const dragging = new AbortController();
    const { signal } = dragging;
    const move = (/** @type {PointerEvent} */ event) => {
      if (!range && Math.abs(event.clientX - down.clientX) < GRIP / 2) return;
      range = spanText(spanTo(timeAt(event)));
      this.#store.preview({ range });
    };
    const finish = () => {
      dragging.abort();
      this.#store.go({ range });
    };
    area.setPointerCapture(down.pointerId);
    area.addEventListener("pointermove", move, { signal });
    area.addEventListener("lostpointercapture", finish, { signal });
  }

  /**
   * @param {number} shift in lengths of the range
   * @param {number} factor for its length
   */
  #adjust(shift, factor) {
    const [first, last] = this.#window;
    const [start, end] = this.#range ?? [first, first + (last - first) / 8];
    const length = Math.min(Math.max((end - start) * factor, 2), last - first);
    const middle = (start + end) / 2 + (this.#range ? shift * length : 0);
    const left = Math.max(Math.min(middle - length / 2, last - length), first);
    const range = spanText([left, left + length]);
    if (this.#range) this.#store.amend({ range });
    else this.#store.go({ range });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (!this.ruler.clientWidth) return;
    dispatchKey(event, {
      ArrowLeft: () => this.#adjust(-0.5, 1),
      ArrowRight: () => this.#adjust(0.5, 1),
      "+": () => this.#adjust(0, 2),
      "=": () => this.#adjust(0, 2),
      "-": () => this.#adjust(0, 0.5),
      z: () => (this.#zoomIn.hidden ? this.#zoomOut.click() : this.#zoom()),
      Escape: this.#range && (() => this.#clear.click()),
    });
  }
}
