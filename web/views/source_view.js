// One function's source beside its assembly, with costs. A row chosen on one side shows its
// counterparts on the other.

/** @import { Listing } from "../model/listing.js" */
/** @import { Label } from "../model/profile.js" */
/** @import { Slice } from "../model/slice.js" */
/** @import { Row } from "./listing_rows.js" */
/** @import { App } from "../main.js" */
import { subjectLine } from "../widgets/cells.js";
import { element, meter } from "../widgets/dom.js";
import { count, percent } from "../model/format.js";
import { List, row } from "../widgets/list.js";
import { costsOf, listingOf, showsOwnCosts } from "../model/listing.js";
import { calleeOf, codeBehind } from "../model/neighbours.js";
import { assemblyRows, sourceRows } from "./listing_rows.js";
import { Memo } from "../model/scene.js";

/** @typedef {{slice: Slice, label: Label, listing: Listing}} Shown */

/**
 * @param {Label} subject
 * @param {{label: Label | undefined, slice: Slice}} behind
 */
function whyOtherCode(subject, { label, slice }) {
  const reason =
    subject.kind === "kernel"
      ? "This is in the kernel, whose code is not recorded."
      : `This is ${subject.isState ? "a state of a thread" : "the name of a call"}, not code.`;
  if (!label) return `${reason} Its stacks have no code outside the kernel.`;
  const share = slice.share(slice.byLabel.total[label.number]);
  return `${reason} Below is ${label.name}, which led to ${share} of it, with only those costs.`;
}

class Pane {
  /** @type {Shown | undefined} */
  #shown;
  #heading = element("div", { class: "row heading", role: "row" });
  #note = element("p", { class: "faint" });
  #most = 0;
  /** @type {(item: Row) => boolean} */
  #isRelated = () => false;
  /** @type {Row[]} those with a cost, the heaviest first */
  #ranked = [];
  #onChoose;

  /**
   * @param {string} name
   * @param {{onChoose: (item: Row) => void, onOpen?: (item: Row) => void}} listener
   */
  constructor(name, listener) {
    this.#onChoose = listener.onChoose;
    /** @type {List<Row>} */
    this.list = new List(
      { name, render: (item) => this.#render(item), ...listener },
      this.#heading,
    );
    const kind = `pane listing ${name.toLowerCase()}`;
    this.element = element("div", { class: kind }, this.#note, this.list.element);
  }

  /**
   * @param {Shown} shown
   * @param {Row[]} rows
   * @param {string[]} titles of the columns after the costs
   * @param {string[]} notes
   */
  show(shown, rows, titles, notes) {
    const { slice } = (this.#shown = shown);
    const hasSelf = !slice.profile.hasCallSites || showsOwnCosts(slice);
    const self = slice.countsCalls ? "Calls" : hasSelf ? "Self" : "";
    const cells = [self, "Total", ...titles].map((title) =>
      element("div", { role: "columnheader" }, title),
    );
    this.#heading.replaceChildren(...cells);
    this.#note.textContent = [...new Set(notes)].filter(Boolean).join(" ");
    const total = (/** @type {Row} */ { cost }) => cost?.total ?? 0;
    this.#ranked = rows.filter(total).sort((a, b) => total(b) - total(a));
    this.#most = this.#ranked[0]?.cost?.total ?? 0;
    this.#isRelated = () => false;
    this.element.classList.toggle("vacant", rows.length === 0);
    this.list.show(rows);
  }

  revealHeaviest() {
    this.list.element.scrollTo(0, 0);
    this.list.reveal(this.list.items.indexOf(this.#ranked[0]));
  }

  /**
   * Marks some rows.
   * @param {(item: Row) => boolean} test
   * @param {boolean} scrolls to the heaviest of them
   */
  relate(test, scrolls) {
    const { items } = this.list;
    this.#isRelated = test;
    const first = this.#ranked.find(test) ?? items.find(test);
    if (scrolls) this.list.reveal(first ? items.indexOf(first) : -1);
    this.list.redraw();
  }

  /** @param {Row | undefined} item */
  goTo(item) {
    if (!item) return;
    this.list.reveal(this.list.items.indexOf(item));
    this.#onChoose(item);
  }

  /** @param {number} step through the rows, by their cost */
  goToNext(step) {
    const at = this.#ranked.findIndex((item) => item === this.list.current);
    this.goTo(this.#ranked[at < 0 ? 0 : at + step]);
  }

  /** @param {Row} item */
  #render(item) {
    const { slice, label } = /** @type {Shown} */ (this.#shown);
    const { self = 0, total = 0 } = item.cost ?? {};
    const whole = slice.byLabel.total[label.number];
    const cell = (/** @type {number} */ weight, text = percent(weight, whole)) =>
      weight ? meter(text, weight / this.#most) : "";
    const costs = [slice.countsCalls ? cell(self, count(self)) : cell(self), cell(total)];
    const made = row(
      [...costs, ...item.cells()],
      `${item.kind} ${this.#isRelated(item) ? "related" : ""}`,
    );
    if (total) made.title = `In all: ${slice.describe(total)}`;
    return made;
  }
}

export class SourceView {
  hint = "Shares are of this function · n, p: by cost";
  #app;
  #subject = element("div", { class: "subject" });
  #remark = element("p", { class: "remark" });
  #panes = element("div", { class: "panes" });
  #source;
  #assembly;
  /** @type {Shown | undefined} */
  #code;
  #memo = new Memo();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#source = new Pane("Source", { onChoose: (item) => this.#chooseLine(item) });
    this.#assembly = new Pane("Assembly", {
      onChoose: (item) => this.#chooseInstruction(item),
      onOpen: (item) => this.#follow(item),
    });
    this.#panes.append(this.#source.element, this.#assembly.element);
    this.element = element("section", { class: "view" }, this.#subject, this.#remark, this.#panes);
    this.keys = {
      ArrowLeft: () => this.#source.list.element.focus(),
      ArrowRight: () => this.#assembly.list.element.focus(),
      n: () => this.#active.goToNext(1),
      p: () => this.#active.goToNext(-1),
    };
  }

  get #active() {
    const isAssembly = this.#assembly.list.element === document.activeElement;
    return isAssembly || this.#source.list.items.length === 0 ? this.#assembly : this.#source;
  }

  get shown() {
    return this.#app.scene.subject;
  }

  show() {
    const { scene } = this.#app;
    this.#memo.get([scene.slice, scene.subject], () => {
      const behind = codeBehind(scene);
      const { slice, label } = behind ?? { slice: scene.slice, label: scene.subject };
      this.#subject.replaceChildren(...subjectLine(this.#app));
      this.#remark.textContent = behind ? whyOtherCode(scene.subject, behind) : "";
      this.#panes.hidden = !label;
      if (label) this.#fill({ slice, label, listing: listingOf(slice.profile, label) });
    });
  }

  /** @param {Shown} shown */
  #fill(shown) {
    const { slice, label, listing } = (this.#code = shown);
    const { sources, code_fault, left_out } = listing;
    const costs = costsOf(slice, listing);
    const named = sources.filter(({ path }) => path);
    const faults = (named.length ? named : sources).map(
      ({ fault }) => fault && `No source: ${fault}.`,
    );
    this.#source.show(
      shown,
      sourceRows(listing, costs.lines),
      ["Line", named.length === 1 ? named[0].path : "Source"],
      sources.length ? faults : ["No source: no line of this function is known."],
    );
    this.#assembly.show(
      shown,
      assemblyRows(listing, costs.instructions),
      ["Line", "Address", "Instruction"],
      [
        code_fault && `No assembly: ${code_fault}.`,
        left_out
          ? `${count(left_out)} instructions that are far from any sample are left out.`
          : "",
      ],
    );
    this.#source.element.classList.toggle(
      "textless",
      sources.every(({ fault }) => fault),
    );
    this.#assembly.element.hidden = label.language !== "";
    const isStacked = [this.#source, this.#assembly].some(({ list }) => !list.items.length);
    this.element.classList.toggle("stacked", isStacked);
    for (const pane of [this.#source, this.#assembly]) pane.revealHeaviest();
    if (this.#source.list.current) this.#chooseLine(this.#source.list.current);
  }

  focus() {
    this.#active.list.element.focus();
  }

  /** @param {Row} chosen */
  #chooseLine({ line }) {
    this.#source.relate(() => false, false);
    this.#assembly.relate((item) => !!line && item.line === line, true);
  }

  /** @param {Row} chosen */
  #chooseInstruction({ line, instruction }) {
    const target = instruction?.target;
    this.#source.relate((item) => !!line && item.line === line, true);
    this.#assembly.relate((item) => !!target && item.instruction?.address === target, false);
  }

  /** @param {Row} chosen */
  #follow({ instruction }) {
    if (!instruction || !this.#code) return;
    const { target, callee } = instruction;
    const here = this.#assembly.list.items.find(
      (item) => target && item.instruction?.address === target,
    );
    const label = calleeOf(this.#code.slice, this.#code.listing, instruction);
    if (here) this.#assembly.goTo(here);
    else if (label) this.#app.open("source", label);
    else if (callee) this.#app.notice.flash(`${callee} is in none of the selected stacks.`);
    else if (target) this.#app.notice.flash(`The instruction at ${target} is not in the page.`);
  }
}
