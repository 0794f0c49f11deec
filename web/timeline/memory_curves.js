// The timeline's track of the live heap and the resident size. A click shows what was live then.

/** @import { App } from "../main.js" */
/** @import { Usage } from "../model/profile.js" */
/** @import { Span } from "../model/slice.js" */
import { clearCanvas, element } from "../widgets/dom.js";
import { size } from "../model/format.js";
import { Memo } from "../model/scene.js";
import { spanText } from "../model/state.js";
import { PROCESSES, taskTest } from "../model/tasks.js";
import { isDark } from "../widgets/theme.js";

const HEIGHT = 44; // in pixels

/** @typedef {{time: number, heap: number, resident: number}} Point in microseconds and bytes */

/**
 * The sums over the processes after each change.
 * @param {Usage[]} usage
 * @returns {Point[]}
 */
function sumUsage(usage) {
  /** @type {Map<number, Usage>} */
  const latest = new Map();
  let [heap, resident] = [0, 0];
  return usage.map((each) => {
    heap += each.heap_bytes - (latest.get(each.pid)?.heap_bytes ?? 0);
    resident += each.resident_bytes - (latest.get(each.pid)?.resident_bytes ?? 0);
    latest.set(each.pid, each);
    return { time: each.time_ns / 1000, heap, resident };
  });
}

export class MemoryCurves {
  #heap = element("span", { class: "heap" });
  #resident = element("span", { class: "faint" });
  #canvas = element("canvas", { title: "Click to see what was live at that moment" });
  element = element(
    "div",
    { class: "track timed memory" },
    element("div", { class: "caption" }, this.#heap, this.#resident),
    this.#canvas,
  );
  #app;
  #memos = { points: new Memo(), drawing: new Memo() };
  /** @type {Span} */
  #window = [0, 1];

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    // Or the range picker would take the click for one that clears its range.
    this.#canvas.addEventListener("pointerdown", (event) => event.stopPropagation());
    this.#canvas.addEventListener("click", (event) => this.#choose(event));
  }

  /**
   * @param {Span} window
   * @param {number} width in pixels
   */
  show(window, width) {
    const { profile, state, slice } = this.#app.scene;
    this.#window = window;
    const points = this.#memos.points.get([state.process], () => {
      const test = taskTest(PROCESSES, state.process);
      const pids = new Set(profile.threads.map((thread) => thread && test(thread) && thread.pid));
      return sumUsage(profile.usage.filter(({ pid }) => !state.process || pids.has(pid)));
    });
    this.element.hidden = !points.length;
    this.#memos.drawing.get([points, ...window, width, isDark()], () => this.#draw(points, width));
    const end = slice.filter.range?.[1];
    const most = (/** @type {"heap" | "resident"} */ key) =>
      end === undefined
        ? `up to ${size(points.reduce((bytes, point) => Math.max(bytes, point[key]), 0))}`
        : `${size(points.filter(({ time }) => time < end).at(-1)?.[key] ?? 0)} at the range's end`;
    this.#heap.textContent = `Live heap: ${most("heap")}`;
    this.#resident.textContent = `Resident: ${most("resident")}`;
    this.#resident.hidden = !points.some(({ resident }) => resident);
  }

  /**
   * @param {Point[]} points
   * @param {number} width
   */
  #draw(points, width) {
    const context = clearCanvas(this.#canvas, width, HEIGHT);
    const [start, end] = this.#window;
    const full = points.reduce((most, { heap, resident }) => Math.max(most, heap, resident), 1);
    const trace = (/** @type {"heap" | "resident"} */ key) => {
      context.beginPath();
      let y = HEIGHT;
      context.moveTo(0, y);
      for (const point of points) {
        const x = Math.max(Math.min((point.time - start) / (end - start), 2), -1) * width;
        context.lineTo(x, y);
        context.lineTo(x, (y = HEIGHT - (point[key] / full) * (HEIGHT - 1)));
      }
      context.lineTo(2 * width, y);
      context.lineTo(2 * width, HEIGHT);
    };
    const style = getComputedStyle(this.element);
    context.fillStyle = style.getPropertyValue("--stress");
    context.strokeStyle = style.getPropertyValue("--faint");
    trace("heap");
    context.fill();
    trace("resident");
    context.stroke();
  }

  /** @param {MouseEvent} event */
  #choose({ offsetX }) {
    const { store, scene } = this.#app;
    const [start, end] = this.#window;
    const time = start + (offsetX / this.#canvas.clientWidth) * (end - start);
    const live = scene.profile.metrics.find(({ isLevel, unit }) => isLevel && unit === "bytes");
    if (live) store.go({ metric: live.name, range: spanText([0, time]) });
  }
}
