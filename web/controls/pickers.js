// The menus that choose the metric, the process and the thread.

/** @import { App } from "../main.js" */
/** @import { Scene } from "../model/scene.js" */
/** @import { TaskKind } from "../model/tasks.js" */
import { element } from "../widgets/dom.js";
import { count, percent } from "../model/format.js";
import { Memo } from "../model/scene.js";
import { PROCESSES, THREADS, describeChoice, rankTasks, taskTest } from "../model/tasks.js";

const MAX_OPTIONS = 200; // in each group; the timeline lists every thread

/**
 * @param {string} title
 * @param {HTMLOptionElement[]} options
 */
function group(title, options) {
  const label = options.length > MAX_OPTIONS ? `${title}: the heaviest ${MAX_OPTIONS}` : title;
  return options.length ? [element("optgroup", { label }, ...options.slice(0, MAX_OPTIONS))] : [];
}

/**
 * The names that several tasks share, and then the tasks. Nothing, if there is no choice.
 * @param {TaskKind} kind
 * @param {Scene} scene
 */
function taskOptions(kind, { profile, whole, state }) {
  const test = taskTest(PROCESSES, kind === THREADS ? state.process : "");
  const tasks = rankTasks(kind, profile.threads, whole.threadWeights, test);
  /** @type {Map<string, {ids: Set<number>, weight: number}>} */
  const names = new Map();
  profile.threads.forEach((thread, number) => {
    if (!thread || !test(thread)) return;
    const name = names.get(kind.name(thread)) ?? { ids: new Set(), weight: 0 };
    name.ids.add(kind.id(thread));
    name.weight += whole.threadWeights[number];
    names.set(kind.name(thread), name);
  });
  const option = (/** @type {string} */ text, /** @type {number} */ weight, value = "") =>
    new Option(`${text} · ${percent(weight, whole.weight)}`, value);
  const shared = [...names]
    .filter(([name, { ids }]) => name && ids.size > 1 && names.size > 1)
    .sort(([, a], [, b]) => b.weight - a.weight)
    .map(([name, { ids, weight }]) => option(`${name} × ${count(ids.size)}`, weight, name));
  const single = tasks.map(({ id, thread, weight }) =>
    option(`${kind.name(thread)} ${id}`, weight, `${id}`),
  );
  const all = new Option(`All ${kind.plural}`, "");
  return tasks.length > 1 ? [all, ...group("By name", shared), ...group("By ID", single)] : [];
}

class TaskPicker {
  element = element("select");
  #kind;
  #options = new Memo();
  /** For a choice that came from the timeline or the address. */
  #other = new Option();

  /**
   * @param {TaskKind} kind
   * @param {App} app
   */
  constructor(kind, { store }) {
    this.#kind = kind;
    this.element.ariaLabel = kind.key;
    this.element.addEventListener("change", () =>
      store.go({ thread: "", [kind.key]: this.element.value }),
    );
  }

  /** @param {Scene} scene */
  show(scene) {
    const { element: menu } = this;
    const choice = scene.state[this.#kind.key];
    this.#options.get([scene.whole, scene.state.process, !choice], () => {
      const options = taskOptions(this.#kind, scene);
      menu.hidden = options.length === 0 && !choice;
      menu.replaceChildren(...(options.length ? options : [new Option("All", "")]));
    });
    this.#other.remove();
    if (![...menu.options].some(({ value }) => value === choice)) {
      const text = describeChoice(this.#kind, scene.whole, choice);
      menu.append(Object.assign(this.#other, { text, value: choice }));
    }
    menu.value = choice;
    menu.title = menu.selectedOptions[0].text;
    menu.classList.toggle("active", choice !== "");
  }
}

export class Pickers {
  #metric = element("select", { "aria-label": "metric" });
  #tasks;

  /** @param {App} app */
  constructor(app) {
    const { metrics } = app.scene.profile;
    this.#metric.append(...metrics.map(({ name }) => new Option(name, name)));
    this.#metric.hidden = metrics.length < 2;
    this.#metric.addEventListener("change", () => app.store.go({ metric: this.#metric.value }));
    this.#tasks = [PROCESSES, THREADS].map((kind) => new TaskPicker(kind, app));
    this.elements = [
      this.#metric,
      ...this.#tasks.map((picker) => picker.element),
      ...app.stackMenus.menus,
    ];
    // A menu keeps the keys only for one who is using the keys.
    let isPointing = false;
    for (const menu of this.elements) {
      menu.addEventListener("pointerdown", () => (isPointing = true));
      menu.addEventListener("keydown", () => (isPointing = false));
      menu.addEventListener("change", () => isPointing && app.view?.focus());
    }
  }

  /** @param {Scene} scene */
  show(scene) {
    this.#metric.value = scene.whole.metric.name;
    for (const picker of this.#tasks) picker.show(scene);
  }
}
