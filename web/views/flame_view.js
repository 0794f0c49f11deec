// A flame graph that fills the view, from the top down or inverted.

/** @import { Box } from "../model/boxes.js" */
/** @import { App } from "../main.js" */
/** @import { Slice } from "../model/slice.js" */
/** @import { ZoomKey } from "../model/state.js" */
import { MatchTour } from "../model/match_tour.js";
import { element } from "../widgets/dom.js";
import { FlameGraph } from "../widgets/flame_graph.js";
import { Memo } from "../model/scene.js";

export class FlameView {
  #app;
  #makeBoxes;
  #graph;
  #boxes = new Memo();
  #tour = new MatchTour();
  isLost = false;

  /**
   * @param {App} app
   * @param {(slice: Slice) => Box} makeBoxes
   * @param {ZoomKey} key
   */
  constructor(app, makeBoxes, key) {
    const { scene, store, palette, tooltip } = app;
    this.#app = app;
    this.zooms = [key];
    this.#makeBoxes = makeBoxes;
    this.#graph = new FlameGraph(this.#root, palette, {
      onMark: (box, anchor) => tooltip.show(scene.slice, box, anchor),
      onZoom: (box) => store.go({ [key]: box.path, ...scene.choice(box.call.label) }),
      onOpen: (box) => app.open("source", box.call.label),
    });
    this.element = element("section", { class: "view" }, this.#graph.element);
  }

  get #root() {
    const { slice } = this.#app.scene;
    return this.#boxes.get([slice], () => this.#makeBoxes(slice));
  }

  get hint() {
    const { slice, state } = this.#app.scene;
    if (state.search) return "n, p: next or previous match · c: callers · s: source";
    if (state[this.zooms[0]]) return "Esc or the top box: zoom out · c: callers · s: source";
    if (slice.countsCalls) return "A box is as wide as its calls and all below them";
    return "Click: zoom · Double click: source · ?: all keys";
  }

  get pointed() {
    return this.#graph.marked?.call.label;
  }

  get shown() {
    const { focus } = this.#graph;
    return focus.parent && focus.call.label;
  }

  show() {
    const { state, matches } = this.#app.scene;
    const { box, isFound } = this.#root.follow(state[this.zooms[0]]);
    this.isLost = !isFound;
    this.#graph.show(this.#root, box, matches);
  }

  focus() {
    this.#graph.element.focus();
  }

  leave() {
    this.#graph.unmark();
  }

  /** @param {number} step */
  goToMatch(step) {
    const match = this.#tour.go(this.#root, this.#app.scene, step);
    if (match) this.#graph.goTo(match);
  }
}
