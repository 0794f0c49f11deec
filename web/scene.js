// What follows from the state: the slice, the matches of the search, and the chosen function.

/** @import { Label, Metric, Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
import { CallTree } from "./call_tree.js";
import { findMatches } from "./search.js";
import { Slice } from "./slice.js";
import { parseSpan } from "./state.js";
import { PROCESSES, THREADS, taskTest } from "./tasks.js";

/** Keeps the latest result of a computation until one of its inputs changes. */
export class Memo {
  /** @type {unknown[] | undefined} */
  #inputs;
  /** @type {unknown} */
  #result;

  /**
   * @template Result
   * @param {unknown[]} inputs
   * @param {() => Result} compute
   */
  get(inputs, compute) {
    if (!this.#inputs?.every((input, i) => input === inputs[i])) this.#result = compute();
    this.#inputs = inputs;
    return /** @type {Result} */ (this.#result);
  }
}

export class Scene {
  #store;
  #whole = new Memo();
  #slice = new Memo();
  #matches = new Memo();
  #subject = new Memo();

  /**
   * @param {Profile} profile
   * @param {{state: State}} store
   */
  constructor(profile, store) {
    this.profile = profile;
    this.tree = new CallTree(profile);
    this.#store = store;
  }

  get state() {
    return this.#store.state;
  }

  get overview() {
    return this.whole.metric.overview;
  }

  /** All samples of the chosen metric. */
  get whole() {
    const metric = this.profile.metric(this.state.metric);
    return this.#whole.get([metric], () => this.allOf(metric));
  }

  get slice() {
    const { whole, profile, state } = this;
    const range = whole.metric.lastTime ? parseSpan(state.range) : undefined;
    if (!range && !state.process && !state.thread) return whole;
    return this.#slice.get([whole, state.process, state.thread, state.range], () => {
      const tests = [PROCESSES, THREADS].map((kind) => taskTest(kind, state[kind.key]));
      const threads = profile.threads.map((each) => !!each && tests.every((test) => test(each)));
      return new Slice(profile, this.tree, { metric: whole.metric, threads, range });
    });
  }

  /** Undefined without a search, or with one that is not valid. */
  get matches() {
    const { search } = this.state;
    return this.#matches.get([search], () => findMatches(this.profile.labels, search));
  }

  /**
   * The function that was chosen, or else the one with the most self weight. Those of the
   * kernel, and states, come last: they have no code to show.
   */
  get subject() {
    const { slice, state } = this;
    return this.#subject.get([slice, state.function, state.binary], () => {
      const chosen = this.profile.findFunction(state.function, state.binary);
      if (chosen) return chosen;
      const { self } = slice.byLabel;
      const users = slice.functions.filter(
        (label) => label.kind !== "kernel" && !label.isState && self[label.number],
      );
      const candidates = users.length ? users : slice.functions;
      return candidates.reduce(
        (best, label) => (self[label.number] > self[best.number] ? label : best),
        candidates[0],
      );
    });
  }

  /** @param {Metric} metric */
  allOf(metric) {
    const threads = this.profile.threads.map(() => true);
    return new Slice(this.profile, this.tree, { metric, threads });
  }

  /**
   * The change of state that chooses a function. Nothing, for any other label.
   * @param {Label} label
   */
  choice(label) {
    const first = this.profile.findFunction(label.name, "");
    return first ? { function: label.name, binary: first === label ? "" : label.binary } : {};
  }
}
