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
  /** Lies over the ruler and the tracks. */
  veil = element("div", { class: "veil" }, this.#band);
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
    this.#band.hidden = this.#clear.hidden = !range;
    this.#zoomIn.hidden = !range || spanText(range) === spanText(window);
    this.#zoomOut.hidden = !this.#store.state.window || !this.#zoomIn.hidden;
    this.#length.className = range ? "one-line" : "one-line faint";
    this.#length.textContent = range ? duration((range[1] - range[0]) * 1000) : "Drag to select";
    if (!range) return;
    this.#band.style.left = `${(100 * (range[0] - start)) / (end - start)}%`;
    this.#band.style.width = `${(100 * (range[1] - range[0])) / (end - start)}%`;
  }

  #zoom() {
    if (this.#range) this.#store.go({ window: spanText(this.#range) });
  }

  /**
   * A drag that starts at an edge of the range moves that edge. A click clears the range.
   * @param {PointerEvent} down
   * @param {HTMLElement} area
   */
  #drag(down, area) {
    const { left, right, width } = this.ruler.getBoundingClientRect();
    if (down.button !== 0 || down.clientX < left || down.clientX > right) return;
    const [start, end] = this.#window;
    const timeAt = (/** @type {PointerEvent} */ { clientX }) =>
      start + Math.max(Math.min((clientX - left) / width, 1), 0) * (end - start);
    const grip = (GRIP * (end - start)) / width;
    const edge =
      this.#range?.findIndex(
        (at) => at > start && at < end && Math.abs(at - timeAt(down)) < grip,
      ) ?? -1;
    const anchor = this.#range && edge >= 0 ? this.#range[1 - edge] : timeAt(down);
    let range = "";
    const dragging = new AbortController();
    const { signal } = dragging;
    const move = (/** @type {PointerEvent} */ event) => {
      if (!range && Math.abs(event.clientX - down.clientX) < GRIP / 2) return;
      range = spanText([Math.min(anchor, timeAt(event)), Math.max(anchor, timeAt(event))]);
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
