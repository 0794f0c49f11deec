// A flame graph that fills the view, from the top down or inverted.

/** @import { Box } from "../model/boxes.js" */
/** @import { App } from "../main.js" */
/** @import { Slice } from "../model/slice.js" */
import { element } from "../widgets/dom.js";
import { FlameGraph } from "../widgets/flame_graph.js";
import { Memo } from "../model/scene.js";

export class FlameView {
  #app;
  #makeBoxes;
  #graph;
  #boxes = new Memo();

  /**
   * @param {App} app
   * @param {(slice: Slice) => Box} makeBoxes
   */
  constructor(app, makeBoxes) {
    const { scene, store, palette, tooltip } = app;
    this.#app = app;
    this.#makeBoxes = makeBoxes;
    this.#graph = new FlameGraph(this.#root, palette, {
      onMark: (box, x, y) => tooltip.show(scene.slice, box, x, y),
      onZoom: (box) => store.go({ zoom: box.path, ...scene.choice(box.call.label) }),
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
    if (state.zoom) return "Esc or the top box: zoom out · c: callers · s: source";
    if (slice.countsCalls) return "A box is as wide as its calls and all below them";
    return "Click: zoom · Double click: source · ?: all keys";
  }

  get pointed() {
    return this.#graph.marked?.call.label;
  }

  show() {
    const { state, matches } = this.#app.scene;
    this.#graph.show(this.#root, this.#root.follow(state.zoom), matches);
  }

  focus() {
    this.#graph.element.focus();
  }

  leave() {
    this.#graph.unmark();
  }

  goToMatch() {
    this.#graph.zoomToWidestMatch();
  }
}
