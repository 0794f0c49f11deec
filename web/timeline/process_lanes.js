// A bar for each process from its start to its end, packed into lanes. A stretch with one bar shows
// what ran alone.

import { clearCanvas, element } from "../widgets/dom.js";
import { count, duration, size } from "../model/format.js";

/**
 * @typedef {object} Process As `report --view processes --json` gives it.
 * @property {string} brief only here: its caption, shortened
 * @property {number} pid
 * @property {string} name
 * @property {string | null} command
 * @property {string | null} title
 * @property {number | null} start_ns
 * @property {number | null} end_ns
 * @property {boolean} is_end_exact
 * @property {number | null} exit_status
 * @property {number | null} peak_bytes
 * @property {boolean} is_peak_final
 *
 * @typedef {{process: Process, from: number, to: number}} Bar In microseconds.
 */

const LANE_HEIGHT = 15; // in pixels
const MOST_LANES = 256;
const NARROWEST_LABEL = 24;

/** @param {Process} process */
function describe(process) {
  const { pid, start_ns: start, end_ns: end, exit_status: status, peak_bytes: peak } = process;
  const bound = process.is_end_exact ? "" : "at most ";
  const facts = [
    `process ${pid}`,
    start !== null && end !== null && `lasted ${bound}${duration(end - start)}`,
    peak !== null && `${process.is_peak_final ? "" : "at least "}${size(peak)}`,
    status !== null && `status ${status}`,
  ];
  return `${process.title ?? process.command ?? process.name}\n${facts.filter(Boolean).join(", ")}`;
}

/**
 * Each bar goes into the first lane that is free.
 * @param {Process[]} processes
 * @param {number} end of the recording
 */
function pack(processes, end) {
  const bars = processes.map((process) => ({
    process,
    from: (process.start_ns ?? 0) / 1000,
    to: process.end_ns === null ? end : process.end_ns / 1000,
  }));
  /** @type {Bar[][]} */
  const lanes = [];
  for (const bar of bars.sort((a, b) => a.from - b.from)) {
    const free = lanes.find((lane) => lane[lane.length - 1].to <= bar.from);
    if (free) free.push(bar);
    else if (lanes.length < MOST_LANES) lanes.push([bar]);
  }
  return lanes;
}

export class ProcessLanes {
  #canvas = element("canvas");
  #caption = element("div", { class: "caption one-line" });
  element = element("div", { class: "track timed processes" }, this.#caption, this.#canvas);
  /** @type {Bar[][]} */
  #lanes = [];
  #window = [0, 1];

  constructor() {
    this.#canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
      const [from, to] = this.#window;
      const time = from + ((to - from) * offsetX) / this.#canvas.clientWidth;
      const lane = this.#lanes[Math.floor(offsetY / LANE_HEIGHT)];
      const bar = lane?.find((each) => each.from <= time && time <= each.to);
      this.#canvas.title = bar ? describe(bar.process) : "";
    });
  }

  /**
   * @param {{processes: Process[], duration: number}} profile
   * @param {{window: number[], width: number}} chart
   */
  show({ processes, duration: end }, { window, width }) {
    this.element.hidden = processes.length < 2;
    if (this.element.hidden) return;
    if (!this.#lanes.length) this.#lanes = pack(processes, end);
    const drawn = this.#lanes.reduce((sum, lane) => sum + lane.length, 0);
    const some = drawn < processes.length ? `${count(drawn)} of ` : "";
    this.#caption.textContent = `${some}${count(processes.length)} processes`;
    this.#window = window;
    const context = clearCanvas(this.#canvas, width, this.#lanes.length * LANE_HEIGHT);
    const style = getComputedStyle(this.element);
    const look = { fill: style.getPropertyValue("--chosen"), ink: style.color, width };
    context.font = `11px ${style.fontFamily}`;
    this.#lanes.forEach((lane, number) => {
      for (const bar of lane) this.#draw(context, bar, number * LANE_HEIGHT, look);
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Bar} bar
   * @param {number} top
   * @param {{fill: string, ink: string, width: number}} look
   */
  #draw(context, bar, top, { fill, ink, width }) {
    const [from, to] = this.#window;
    if (bar.to < from || bar.from > to) return;
    const left = Math.max(((bar.from - from) / (to - from)) * width, 0);
    const length = Math.max(((bar.to - from) / (to - from)) * width - left - 1, 1);
    context.fillStyle = fill;
    context.fillRect(left, top, length, LANE_HEIGHT - 1);
    if (length < NARROWEST_LABEL) return;
    context.save();
    context.beginPath();
    context.rect(left, top, length - 2, LANE_HEIGHT);
    context.clip();
    context.fillStyle = ink;
    context.fillText(bar.process.brief, left + 3, top + 11);
    context.restore();
  }
}
