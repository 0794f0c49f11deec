// What follows from the state: the slice, the matches of the search, and the chosen function.

/** @import { Label, Metric, Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
import { CallTree } from "./call_tree.js";
import { FRAMES, fold } from "./folding.js";
import { findMatches, rankMatches } from "./matches.js";
import { Slice } from "./slice.js";
import { passingStacks } from "./stack_filters.js";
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
  #shaped = new Memo();
  #stacks = new Memo();
  #whole = new Memo();
  #slice = new Memo();
  #matches = new Memo();
  #ranks = new Memo();
  #subject = new Memo();

  /**
   * @param {Profile} profile
   * @param {{state: State}} store
   */
  constructor(profile, store) {
    /** With every frame. */
    this.recorded = profile;
    this.#store = store;
  }

  get state() {
    return this.#store.state;
  }

  /** Which frames are shown: one of FRAMES. */
  get frames() {
    const { recorded, state } = this;
    if (!recorded.canFold) return "all";
    return Object.hasOwn(FRAMES, state.frames) ? state.frames : recorded.firstFrames;
  }

  get foldsInlines() {
    const { inlines } = this.state;
    return inlines ? inlines === "folded" : this.recorded.foldsInlines;
  }

  get #shape() {
    const { frames, foldsInlines } = this;
    const { callees } = this.state;
    return this.#shaped.get([frames, foldsInlines, callees], () => {
      const { profile, leaves } = fold(this.recorded, frames, foldsInlines);
      return { profile, leaves, tree: new CallTree(profile, callees, this.recorded.frames) };
    });
  }

  /** With the frames that are shown. */
  get profile() {
    return this.#shape.profile;
  }

  get tree() {
    return this.#shape.tree;
  }

  get overview() {
    return this.whole.metric.overview;
  }

  /** All samples of the chosen metric. */
  get whole() {
    const metric = this.profile.metric(this.state.metric);
    return this.#whole.get([metric, this.tree], () => this.allOf(metric));
  }

  get slice() {
    const { whole, profile, tree, state } = this;
    const range = whole.metric.hasTimes ? parseSpan(state.range) : undefined;
    const stacks = this.#stacks.get([tree, state.without, state.only, state.idle], () =>
      passingStacks(this.recorded, this.#shape, state),
    );
    if (!range && !stacks && !state.process && !state.thread) return whole;
    return this.#slice.get([whole, stacks, state.process, state.thread, state.range], () => {
      const tests = [PROCESSES, THREADS].map((kind) => taskTest(kind, state[kind.key]));
      const threads = profile.threads.map((each) => !!each && tests.every((test) => test(each)));
      return new Slice(profile, tree, { metric: whole.metric, threads, range, stacks });
    });
  }

  /** Undefined without a search, or with one that is not valid. */
  get matches() {
    const { search } = this.state;
    return this.#matches.get([search], () => findMatches(this.profile.labels, search.trim()));
  }

  /** Those in the slice, as rankMatches gives them. */
  get rankedMatches() {
    const { slice, matches, state } = this;
    return this.#ranks.get([slice, matches], () =>
      rankMatches(slice, matches, state.search.trim()),
    );
  }

  /** The function that the state names, if the profile has it. */
  get chosen() {
    return this.profile.findFunction(this.state.function, this.state.binary);
  }

  /**
   * The function that was chosen, or else the one with the most self weight. Those of the
   * kernel, and states, come last: they have no code to show.
   */
  get subject() {
    const { slice, state } = this;
    return this.#subject.get([slice, state.function, state.binary], () => {
      const { chosen } = this;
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
    if (!first || label === this.chosen) return {};
    const binary = first === label ? "" : label.binary;
    return { function: label.name, binary, callersZoom: "", calleesZoom: "" };
  }
}
