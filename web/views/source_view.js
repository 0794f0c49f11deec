// One function's source beside its assembly, with costs. A row chosen on one side shows its
// counterparts on the other.

/** @import { Row } from "./listing_rows.js" */
/** @import { App } from "../main.js" */
import { subjectLine } from "../widgets/cells.js";
import { element, meter } from "../widgets/dom.js";
import { count, percent } from "../model/format.js";
import { List, row } from "../widgets/list.js";
import { costsOf, listingOf, showsOwnCosts } from "../model/listing.js";
import { assemblyRows, sourceRows } from "./listing_rows.js";
import { Memo } from "../model/scene.js";
import { isDark } from "../widgets/theme.js";

class Pane {
  #app;
  #heading = element("div", { class: "row heading", role: "row" });
  #note = element("p", { class: "faint" });
  #most = 0;
  /** @type {(item: Row) => boolean} */
  #isRelated = () => false;
  /** @type {Row[]} those with a cost, the heaviest first */
  #ranked = [];
  #onChoose;

  /**
   * @param {App} app
   * @param {string} name
   * @param {{onChoose: (item: Row) => void, onOpen?: (item: Row) => void}} listener
   */
  constructor(app, name, listener) {
    this.#app = app;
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
   * @param {Row[]} rows
   * @param {string[]} titles of the columns after the costs
   * @param {string[]} notes
   */
  show(rows, titles, notes) {
    const { slice } = this.#app.scene;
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
    const { slice, subject } = this.#app.scene;
    const { self = 0, total = 0 } = item.cost ?? {};
    const whole = slice.byLabel.total[subject.number];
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
  #source;
  #assembly;
  #shown = new Memo();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#source = new Pane(app, "Source", { onChoose: (item) => this.#chooseLine(item) });
    this.#assembly = new Pane(app, "Assembly", {
      onChoose: (item) => this.#chooseInstruction(item),
      onOpen: (item) => this.#follow(item),
    });
    const panes = element("div", { class: "panes" }, this.#source.element, this.#assembly.element);
    this.element = element("section", { class: "view" }, this.#subject, panes);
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

  show() {
    const { slice, subject } = this.#app.scene;
    this.#shown.get([slice, subject, isDark()], () => {
      const listing = listingOf(slice.profile, subject);
      const { sources, code_fault, left_out } = listing;
      const costs = costsOf(slice, listing);
      this.#subject.replaceChildren(...subjectLine(this.#app));
      const named = sources.filter(({ path }) => path);
      const faults = (named.length ? named : sources).map(
        ({ fault }) => fault && `No source: ${fault}.`,
      );
      this.#source.show(
        sourceRows(listing, costs.lines),
        ["Line", named.length === 1 ? named[0].path : "Source"],
        sources.length ? faults : ["No source: no line of this function is known."],
      );
      this.#assembly.show(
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
      this.#assembly.element.hidden = subject.language !== "";
      const isStacked = [this.#source, this.#assembly].some(({ list }) => !list.items.length);
      this.element.classList.toggle("stacked", isStacked);
      for (const pane of [this.#source, this.#assembly]) pane.revealHeaviest();
      if (this.#source.list.current) this.#chooseLine(this.#source.list.current);
    });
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
    const { profile, subject } = this.#app.scene;
    const { target, callee = "" } = instruction ?? {};
    const here = this.#assembly.list.items.find(
      (item) => target && item.instruction?.address === target,
    );
    const name = callee.replace(/@plt$/, "");
    const label = profile.findFunction(name, subject.binary) ?? profile.findFunction(name, "");
    if (here) this.#assembly.goTo(here);
    else if (label) this.#app.open("source", label);
  }
}
