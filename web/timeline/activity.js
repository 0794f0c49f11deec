// Draws how much some samples weigh over time, stacked by colour.

/** @import { Metric } from "../model/profile.js" */
/** @import { Span } from "../model/slice.js" */
import { clearCanvas } from "../widgets/dom.js";

const BAR_WIDTH = 2; // in pixels

/**
 * @typedef {object} Chart How all tracks are drawn.
 * @property {Metric} metric
 * @property {Span} window
 * @property {number} width in pixels
 * @property {Uint8Array} layerOf by node of the profile
 * @property {Uint8Array} [stacks] as in a slice's filter: the others are not drawn
 * @property {number} moment for a level: only what is still live then is drawn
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

/**
 * The weight of each layer of each bar. Each sample is spread over the time for which it stands.
 * @param {Chart} chart
 * @param {Uint32Array[]} lists of samples
 */
function weighBars(chart, lists) {
  const { metric, width, layerOf, colors, stacks, moment } = chart;
  const [start, end] = chart.window;
  const count = Math.ceil(width / BAR_WIDTH);
  const scale = width / BAR_WIDTH / (end - start);
  const { weight, node, recordedNode } = metric;
  const bars = new Float64Array(count * colors.length);
  for (const list of lists) {
    for (let at = 0; at < list.length; at++) {
      const i = list[at];
      if ((stacks && !stacks[recordedNode[i]]) || !metric.lastsUntil(i, moment)) continue;
      const right = (metric.endOf(i) - start) * scale;
      const left = right - metric.lengthOf(i) * scale;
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
  // A thread can be blamed for more waiting than the time that passed.
  const isBounded = busy && isOneThread && !metric.hasSums;
  const full = isBounded ? busy : Math.max(isOneThread ? busy : 0, peak(bars, colors.length));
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
