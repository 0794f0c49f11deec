// A track for each thread, below one for all that are chosen. Samples without times give each
// thread a bar for its share instead.

/** @import { Chart } from "./activity.js" */
/** @import { App } from "../main.js" */
/** @import { Label } from "../model/profile.js" */
/** @import { Task } from "../model/tasks.js" */
import { drawActivity, samplesByThread, samplesOf } from "./activity.js";
import { dispatchKey, element, meter } from "../widgets/dom.js";
import { count, percent } from "../model/format.js";
import { List } from "../widgets/list.js";
import { MemoryCurves } from "./memory_curves.js";
import { ProcessLanes } from "./process_lanes.js";
import { RangePicker } from "./range_picker.js";
import { Memo } from "../model/scene.js";
import { parseSpan } from "../model/state.js";
import { PROCESSES, THREADS, rankTasks, taskTest } from "../model/tasks.js";
import { isDark } from "../widgets/theme.js";

// In pixels, as in timeline.css.
const SUMMARY_HEIGHT = 30;
const TRACK_HEIGHT = 19;

/** @param {Task} task */
function trackName({ thread: { process, name } }, showsProcess = false) {
  return showsProcess && process !== name ? `${process} › ${name}` : name;
}

export class Timeline {
  element = element("section", { class: "timeline", tabindex: "-1", "aria-label": "Timeline" });
  #app;
  #picker;
  #memory;
  #caption = element("div", { class: "caption one-line" });
  #summary = element("canvas");
  #lanes = new ProcessLanes();
  /** @type {List<Task>} */
  #tracks = new List({
    name: "Threads",
    render: (task) => this.#renderTrack(task),
    onChoose: (task, event) => this.#choose(task, event),
  });
  /** @type {Iterable<Label> | undefined} */
  #stressed;
  #hasProcesses = false;
  #rangeWeight = 0; // of all the tracks
  #memos = {
    lists: new Memo(),
    tasks: new Memo(),
    layers: new Memo(),
    chart: new Memo(),
    summary: new Memo(),
    lanes: new Memo(),
    rows: new Memo(),
  };
  /** @type {WeakMap<Task, {chart: Chart, canvas: HTMLCanvasElement}>} */
  #drawn = new WeakMap();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#picker = new RangePicker(app.store, this.element);
    this.#memory = new MemoryCurves(app);
    const { controls, ruler, veil } = this.#picker;
    this.element.append(
      element("div", { class: "track timed" }, controls, ruler),
      this.#memory.element,
      element("div", { class: "track timed summary" }, this.#caption, this.#summary),
      this.#lanes.element,
      this.#tracks.element,
      veil,
    );
    this.#tracks.element.addEventListener("keydown", (event) => {
      const { current } = this.#tracks;
      dispatchKey(event, { " ": () => current && this.#add(current, true) });
    });
    new ResizeObserver(() => this.show(this.#stressed)).observe(ruler);
  }

  focus() {
    (this.#tracks.element.hidden ? this.element : this.#tracks.element).focus();
  }

  /** @param {Iterable<Label> | undefined} stressed functions whose samples stand out */
  show(stressed) {
    const { whole, slice, state, profile } = this.#app.scene;
    this.#stressed = stressed;
    const tasks = this.#memos.tasks.get([whole, state.process], () => {
      const test = taskTest(PROCESSES, state.process);
      const ranked = rankTasks(THREADS, profile.threads, whole.threadWeights, test);
      this.#hasProcesses = ranked.some(({ thread }) => thread.pid !== ranked[0].thread.pid);
      return ranked;
    });
    const hasTimes = whole.metric.hasTimes;
    this.element.classList.toggle("timeless", !hasTimes);
    this.element.hidden = !hasTimes && tasks.length < 2;
    this.#tracks.element.hidden = tasks.length < 2;
    if (hasTimes) this.#showSummary(tasks);
    this.#memos.rows.get([tasks, slice, hasTimes && this.#chart], () => {
      this.#rangeWeight = tasks.reduce((sum, task) => sum + this.#weightOf(task), 0);
      if (tasks === this.#tracks.items) this.#tracks.redraw();
      else this.#tracks.show(tasks);
    });
  }

  /** @param {Task[]} tasks */
  #showSummary(tasks) {
    const { slice, state } = this.#app.scene;
    const { threads, range } = slice.filter;
    const chart = this.#chart;
    this.#picker.show(chart.window, range);
    this.#memory.show(chart.window, chart.width);
    this.#memos.lanes.get([state.window, chart.width, isDark()], () =>
      this.#lanes.show(this.#app.scene.profile, chart),
    );
    this.#memos.summary.get([chart, tasks, state.thread], () => {
      const chosen = tasks.filter(({ members }) => members.some((member) => threads[member]));
      const many = `${state.thread ? `${count(chosen.length)} of` : "All"} ${count(tasks.length)}`;
      this.#caption.textContent = chosen.length === 1 ? trackName(chosen[0]) : `${many} threads`;
      const lists = [samplesOf(slice.metric, threads)];
      drawActivity(this.#summary, SUMMARY_HEIGHT, chart, lists, chosen.length === 1);
    });
  }

  get #samples() {
    const { whole, profile } = this.#app.scene;
    return this.#memos.lists.get([whole], () =>
      samplesByThread(whole.metric, profile.threads.length),
    );
  }

  /** A sample has the colour of its innermost function, unless some are stressed. */
  #colorLayers() {
    const { scene, palette } = this.#app;
    const { callOf, labelNumber } = scene.tree;
    const under = this.#stressed && scene.tree.under(this.#stressed);
    const layerOf = new Uint8Array(callOf.length);
    for (let node = 0; node < callOf.length; node++) {
      layerOf[node] = under ? 1 - under[callOf[node]] : palette.groupOf[labelNumber[callOf[node]]];
    }
    const style = getComputedStyle(this.element);
    const colors = under
      ? ["--stress", "--quiet"].map((name) => style.getPropertyValue(name))
      : palette.groups.map(({ label }) => palette.fill(label, {}));
    return { layerOf, colors };
  }

  /** @returns {Chart} */
  get #chart() {
    const { slice, state, profile } = this.#app.scene;
    const { metric, stacks, range } = slice.filter;
    const moment = metric.isLevel && range ? range[1] : Infinity;
    const width = this.#picker.ruler.clientWidth;
    const layers = this.#memos.layers.get([this.#stressed, slice.tree, isDark()], () =>
      this.#colorLayers(),
    );
    return this.#memos.chart.get([metric, state.window, width, layers, stacks, moment], () => ({
      metric,
      stacks,
      moment,
      window: parseSpan(state.window) ?? [0, profile.duration],
      width,
      ...layers,
    }));
  }

  /** @param {Task} task */
  #weightOf({ members }) {
    const { threadWeights } = this.#app.scene.slice;
    return members.reduce((sum, member) => sum + threadWeights[member], 0);
  }

  /** @param {Task} task */
  #activity(task) {
    const chart = this.#chart;
    const known = this.#drawn.get(task);
    if (known?.chart === chart) return known.canvas;
    const canvas = element("canvas");
    const lists = task.members.map((member) => this.#samples[member]);
    drawActivity(canvas, TRACK_HEIGHT, chart, lists, true);
    this.#drawn.set(task, { chart, canvas });
    return canvas;
  }

  /** @param {Task} task */
  #renderTrack(task) {
    const { slice, state } = this.#app.scene;
    const weight = this.#weightOf(task);
    const isChosen = task.members.some((member) => slice.filter.threads[member]);
    const { pid, process, name } = task.thread;
    const caption = element(
      "div",
      { class: "caption", title: `Thread ${task.id} (${name}) of process ${pid} (${process})` },
      element("span", { class: "one-line" }, trackName(task, this.#hasProcesses)),
      element("span", { class: "faint id" }, `${task.id}`),
      element("span", {}, percent(weight, this.#rangeWeight)),
    );
    const kind = state.thread && (isChosen ? "chosen" : "left-out");
    const graph = slice.metric.hasTimes
      ? this.#activity(task)
      : meter(slice.metric.amount(weight), weight / this.#tracks.items[0].weight);
    return element("div", { class: `row track ${kind}` }, caption, graph);
  }

  /**
   * A click chooses a thread alone, or all again; with a modifier it adds or removes the thread.
   * @param {Task} task
   * @param {MouseEvent | KeyboardEvent} event
   */
  #choose(task, event) {
    const { store } = this.#app;
    const [before, isClick] = [store.state.thread, event instanceof MouseEvent];
    if (event.ctrlKey || event.metaKey || event.shiftKey) this.#add(task, isClick);
    else if (isClick || !before) store.go({ thread: before === `${task.id}` ? "" : `${task.id}` });
    else store.amend({ thread: `${task.id}` });
  }

  /**
   * @param {Task} task
   * @param {boolean} toggles it is removed instead, if it is chosen already
   */
  #add({ id }, toggles) {
    const { store, scene } = this.#app;
    const chosen = this.#tracks.items.filter(
      ({ members }) =>
        store.state.thread && members.some((member) => scene.slice.filter.threads[member]),
    );
    const ids = new Set(chosen.map((task) => task.id));
    if (!toggles || !ids.delete(id)) ids.add(id);
    store.go({ thread: [...ids].join(",") });
  }
}
