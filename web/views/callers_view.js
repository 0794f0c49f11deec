// One function between its callers and its callees: on each side a list of the direct ones, and a
// flame graph of the rest of the way.

/** @import { Box } from "../model/boxes.js" */
/** @import { App } from "../main.js" */
/** @import { ZoomKey } from "../model/state.js" */
import { boxesAround } from "../model/boxes.js";
import { binaryCell, nameCell, shareCell, subjectLine } from "../widgets/cells.js";
import { element } from "../widgets/dom.js";
import { FlameGraph } from "../widgets/flame_graph.js";
import { List, pointedList, row } from "../widgets/list.js";
import { Memo } from "../model/scene.js";

class Side {
  #app;
  /** @type {List<Box>} */
  list;
  #none;
  /** @type {FlameGraph | undefined} */
  graph;
  /** @type {Box | undefined} */
  #root;
  #key;
  #most = 0;

  /**
   * @param {App} app
   * @param {string} title
   * @param {string} none what to say if the list is empty
   * @param {ZoomKey} key
   */
  constructor(app, title, none, key) {
    this.#app = app;
    this.#key = key;
    const onOpen = (/** @type {Box} */ box) => app.open("callers", box.call.label);
    this.list = new List({ name: title, render: (box) => this.#render(box), onOpen });
    this.#none = element("p", { class: "faint" }, none);
    const heading = element("h3", {}, title);
    this.element = element("div", { class: "pane side" }, heading, this.list.element, this.#none);
  }

  /** @param {Box} root */
  show(root) {
    const { scene, store, palette, tooltip } = this.#app;
    this.#root = root;
    const boxes = [...root.children].sort((a, b) => this.#weightOf(b) - this.#weightOf(a));
    this.#most = boxes.length ? this.#weightOf(boxes[0]) : 0;
    this.list.element.scrollTop = 0;
    this.list.show(boxes);
    this.#none.hidden = boxes.length > 0;
    const open = (/** @type {Box} */ box) => this.#app.open("callers", box.call.label);
    this.graph ??= new FlameGraph(root, palette, {
      onMark: (box, anchor) => tooltip.show(scene.slice, box, anchor),
      onZoom: (box) => store.go({ ...scene.choice(scene.subject), [this.#key]: box.path }),
      onOpen: open,
    });
    if (!this.graph.element.isConnected) this.element.append(this.graph.element);
  }

  /** Returns whether it found the box. */
  zoom() {
    if (!this.#root) return true;
    const { state, matches } = this.#app.scene;
    const { box, isFound } = this.#root.follow(state[this.#key]);
    this.graph?.show(this.#root, box, matches);
    return isFound;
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
  /** @type {ZoomKey[]} */
  zooms = ["calleesZoom", "callersZoom"];
  isLost = false;
  #app;
  #subject = element("div", { class: "subject" });
  #callers;
  #callees;
  #shown = new Memo();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#callers = new Side(app, "Callers", "None: it is the outermost function", "callersZoom");
    this.#callees = new Side(app, "Callees", "None were seen", "calleesZoom");
    const panes = element("div", { class: "panes" }, this.#callers.element, this.#callees.element);
    this.element = element("section", { class: "view" }, this.#subject, panes);
    this.keys = {
      ArrowLeft: () => this.#callers.list.element.focus(),
      ArrowRight: () => this.#callees.list.element.focus(),
    };
  }

  get pointed() {
    const sides = [this.#callers, this.#callees];
    const marked = sides.find(({ graph }) => graph?.marked)?.graph?.marked;
    return (marked ?? pointedList(sides.map(({ list }) => list))?.pointed)?.call.label;
  }

  get shown() {
    return this.#app.scene.subject;
  }

  show() {
    const { slice, subject } = this.#app.scene;
    this.#shown.get([slice, subject], () => {
      const { callers, callees } = boxesAround(slice, subject);
      this.#subject.replaceChildren(...subjectLine(this.#app));
      this.#callers.show(callers);
      this.#callees.show(callees);
    });
    this.isLost = [this.#callers.zoom(), this.#callees.zoom()].includes(false);
  }

  focus() {
    this.#callers.list.element.focus();
  }

  leave() {
    for (const { graph } of [this.#callers, this.#callees]) graph?.unmark();
  }
}
