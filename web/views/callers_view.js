// One function between its callers and its callees: on each side a list of the direct ones, and a
// flame graph of the rest of the way.

/** @import { Box } from "../model/boxes.js" */
/** @import { App } from "../main.js" */
import { boxesAround } from "../model/boxes.js";
import { binaryCell, nameCell, shareCell, subjectLine } from "../widgets/cells.js";
import { element } from "../widgets/dom.js";
import { FlameGraph } from "../widgets/flame_graph.js";
import { List, row } from "../widgets/list.js";
import { Memo } from "../model/scene.js";
import { isDark } from "../widgets/theme.js";

class Side {
  #app;
  /** @type {List<Box>} */
  list;
  #none;
  /** @type {FlameGraph | undefined} */
  graph;
  #most = 0;

  /**
   * @param {App} app
   * @param {string} title
   * @param {string} none what to say if the list is empty
   */
  constructor(app, title, none) {
    this.#app = app;
    const onOpen = (/** @type {Box} */ box) => app.open("callers", box.call.label);
    this.list = new List({ name: title, render: (box) => this.#render(box), onOpen });
    this.#none = element("p", { class: "faint" }, none);
    const heading = element("h3", {}, title);
    this.element = element("div", { class: "pane side" }, heading, this.list.element, this.#none);
  }

  /** @param {Box} root */
  show(root) {
    const { scene, palette, tooltip } = this.#app;
    const boxes = [...root.children].sort((a, b) => this.#weightOf(b) - this.#weightOf(a));
    this.#most = boxes.length ? this.#weightOf(boxes[0]) : 0;
    this.list.element.scrollTop = 0;
    this.list.show(boxes);
    this.#none.hidden = boxes.length > 0;
    const open = (/** @type {Box} */ box) => this.#app.open("callers", box.call.label);
    this.graph ??= new FlameGraph(root, palette, {
      onMark: (box, x, y) => tooltip.show(scene.slice, box, x, y),
      onZoom: (box) => this.graph?.zoomTo(box),
      onOpen: open,
    });
    if (!this.graph.element.isConnected) this.element.append(this.graph.element);
    this.graph.show(root, root, scene.matches);
  }

  /**
   * The calls to a callee are its self weight.
   * @param {Box} box
   */
  #weightOf({ call }) {
    return this.#app.scene.slice.countsCalls ? (call.self ?? call.total) : call.total;
  }

  /** @param {Box} box */
  #render(box) {
    const { slice } = this.#app.scene;
    const weight = this.#weightOf(box);
    return row([
      element("span", { class: "number faint" }, slice.metric.figure(weight)),
      shareCell(slice, weight, this.#most),
      nameCell(this.#app, box.call.label, box.call.isInlined),
      binaryCell(box.call.label),
    ]);
  }
}

export class CallersView {
  hint = "Double click: go to that function · s: source";
  #app;
  #subject = element("div", { class: "subject" });
  #callers;
  #callees;
  #shown = new Memo();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#callers = new Side(app, "Callers", "None: it is the outermost function");
    this.#callees = new Side(app, "Callees", "None were seen");
    const panes = element("div", { class: "panes" }, this.#callers.element, this.#callees.element);
    this.element = element("section", { class: "view" }, this.#subject, panes);
    this.keys = {
      ArrowLeft: () => this.#callers.list.element.focus(),
      ArrowRight: () => this.#callees.list.element.focus(),
    };
  }

  get pointed() {
    const sides = [this.#callers, this.#callees];
    const focused = sides.find(({ list }) => list.element === document.activeElement);
    return (sides.find(({ graph }) => graph?.marked)?.graph?.marked ?? focused?.list.current)?.call
      .label;
  }

  show() {
    const { slice, subject, matches } = this.#app.scene;
    this.#shown.get([slice, subject, matches, isDark()], () => {
      const { callers, callees } = boxesAround(slice, subject);
      this.#subject.replaceChildren(...subjectLine(this.#app));
      this.#callers.show(callers);
      this.#callees.show(callees);
    });
  }

  focus() {
    this.#callers.list.element.focus();
  }

  leave() {
    for (const { graph } of [this.#callers, this.#callees]) graph?.unmark();
  }
}
