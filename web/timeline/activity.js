// Draws how much some samples weigh over time, stacked by colour.

/** @import { Metric } from "../model/profile.js" */
/** @import { Span } from "../model/slice.js" */
import { clearCanvas } from "../widgets/dom.js";

const BAR_WIDTH = 2; // in pixels

// How long the recorder lets sums grow, in microseconds: see src/record/watch/books.c.
const SUMMING = { least: 1e5, most: 5e6, shareOfElapsed: 1 / 20 };

/**
 * @typedef {object} Chart How all tracks are drawn.
 * @property {Metric} metric
 * @property {Span} window
 * @property {number} width in pixels
 * @property {Uint8Array} layerOf by node of the profile
 * @property {string[]} colors by layer, from the bottom up
 */

/**
 * By thread: the numbers of its samples.
 * @param {Metric} metric
 * @param {number} threadCount
 */
export function samplesByThread(metric, threadCount) {
  const counts = new Uint32Array(threadCount);
  for (let i = 0; i < metric.size; i++) counts[metric.thread[i]]++;
  const lists = Array.from(counts, (size) => new Uint32Array(size));
  for (let i = metric.size - 1; i >= 0; i--)
    lists[metric.thread[i]][--counts[metric.thread[i]]] = i;
  return lists;
}

/**
 * The numbers of the samples of some threads, in the order in which they are quickest to read.
 * @param {Metric} metric
 * @param {boolean[]} threads
 */
export function samplesOf(metric, threads) {
  const list = new Uint32Array(metric.size);
  let count = 0;
  for (let i = 0; i < metric.size; i++) if (threads[metric.thread[i]]) list[count++] = i;
  return list.subarray(0, count);
}

/**
 * The microseconds for which a weight of one keeps a thread occupied, or 0.
 * @param {Metric} metric
 */
function periodOf({ hasSpans, hasSums, unit, period }) {
  return hasSpans || (hasSums && unit === "nanoseconds") ? 1e-3 : period;
}

/** @type {WeakMap<Metric, Float32Array>} */
const knownIntervals = new WeakMap();

/**
 * By sample: the time that it is a sum over. That reaches back to the thread's previous sums,
 * unless the thread was idle in between.
 * @param {Metric} metric
 */
function intervalsOf(metric) {
  const known = knownIntervals.get(metric);
  if (known) return known;
  const intervals = new Float32Array(metric.size);
  const latest = new Map();
  metric.time.forEach((time, i) => {
    const before = latest.get(metric.thread[i]);
    const gap = time - (before === undefined ? 0 : metric.time[before]);
    const usual = Math.min(Math.max(time * SUMMING.shareOfElapsed, SUMMING.least), SUMMING.most);
    if (gap > 0) intervals[i] = gap < 2 * usual ? gap : usual;
    else intervals[i] = intervals[before] ?? 0;
    latest.set(metric.thread[i], i);
  });
  knownIntervals.set(metric, intervals);
  return intervals;
}

/**
 * The weight of each layer of each bar. A sample of CPU time, or a sum, is spread over the time
 * before it, and a span over the time after.
 * @param {Chart} chart
 * @param {Uint32Array[]} lists of samples
 */
function weighBars({ metric, window: [start, end], width, layerOf, colors }, lists) {
  const count = Math.ceil(width / BAR_WIDTH);
  const scale = width / BAR_WIDTH / (end - start);
  const { time, weight, node, tick, hasSpans } = metric;
  const period = periodOf(metric);
  const intervals = metric.hasSums ? intervalsOf(metric) : null;
  const bars = new Float64Array(count * colors.length);
  for (const list of lists) {
    for (let at = 0; at < list.length; at++) {
      const i = list[at];
      const length = Math.max(weight[i] * period, tick, intervals?.[i] ?? 0);
      const right = (time[i] + (hasSpans ? length : tick) - start) * scale;
      const left = right - length * scale;
      const density = weight[i] / (right - left);
      for (let bar = Math.max(Math.floor(left), 0); bar < right && bar < count; bar++) {
        const overlap = Math.min(bar + 1, right) - Math.max(bar, left);
        bars[bar * colors.length + layerOf[node[i]]] += overlap * density;
      }
    }
  }
  return bars;
}

/**
 * The weight of the tallest bar.
 * @param {Float64Array} bars
 * @param {number} layers
 */
function peak(bars, layers) {
  let most = 0;
  for (let first = 0; first < bars.length; first += layers) {
    let sum = 0;
    for (let layer = 0; layer < layers; layer++) sum += bars[first + layer];
    most = Math.max(most, sum);
  }
  return most;
}

/**
 * Where weights are time, a thread's track is full when they cover all the time.
 * Otherwise, and for several threads, the tallest bar fills it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 * @param {Chart} chart
 * @param {Uint32Array[]} lists of samples
 * @param {boolean} isOneThread
 */
export function drawActivity(canvas, height, chart, lists, isOneThread) {
  const { colors, metric, width, window } = chart;
  const context = clearCanvas(canvas, width, height);
  const bars = weighBars(chart, lists);
  const period = periodOf(metric);
  const busy = period && ((window[1] - window[0]) * BAR_WIDTH) / width / period;
  const full = busy && isOneThread ? busy : peak(bars, colors.length);
  const tops = new Float64Array(bars.length / colors.length);
  colors.forEach((color, layer) => {
    context.fillStyle = color;
    tops.forEach((top, bar) => {
      const size = (bars[bar * colors.length + layer] / full) * height;
      if (!(size > 0)) return;
      tops[bar] += size;
      // However little there is, it shows.
      const drawn = top ? size : Math.max(size, 2);
      context.fillRect(bar * BAR_WIDTH, height - top - drawn, BAR_WIDTH, drawn);
    });
  });
}
