// Puts the page together. Its parts change the state in the store, and then all of them show the
// scene that follows from it.

/** @import { Label } from "./model/profile.js" */
/** @import { View, ViewKind } from "./views/views.js" */
import { bookmark, button, element, part, swapContent } from "./widgets/dom.js";
import { percent } from "./model/format.js";
import { copy } from "./controls/clipboard.js";
import { emptiness, unknownNames } from "./controls/excuses.js";
import { header } from "./controls/header.js";
import { helpDialog } from "./controls/help.js";
import { legend } from "./widgets/legend.js";
import { Notice } from "./widgets/notice.js";
import { Palette } from "./widgets/palette.js";
import { Pickers } from "./controls/pickers.js";
import { Profile, isFunction } from "./model/profile.js";
import { Memo, Scene } from "./model/scene.js";
import { Search } from "./controls/search.js";
import { press } from "./controls/shortcuts.js";
import { StackMenus } from "./controls/stack_menus.js";
import { Store } from "./model/state.js";
import { chooseTheme, isDark, onThemeChange } from "./widgets/theme.js";
import { Timeline } from "./timeline/timeline.js";
import { Tooltip } from "./widgets/tooltip.js";
import { VIEWS } from "./views/views.js";

export class App {
  store = new Store({ show: () => this.#show(), bookmark: () => bookmark(part("main")) });
  notice = new Notice();
  tooltip = new Tooltip();
  help = helpDialog();
  search = new Search(this.store);
  /** @type {View | undefined} the one on show */
  view;
  /** @type {Map<ViewKind, View>} */
  #views = new Map();
  #tabs = VIEWS.map(({ key, title }, i) =>
    button(title, () => this.open(key), { role: "tab", title: `Key ${i + 1}` }),
  );
  #pickers;
  #tools;
  #memos = { header: new Memo(), stressed: new Memo(), footer: new Memo(), search: new Memo() };

  /** @param {Profile} profile */
  constructor(profile) {
    chooseTheme(this.store.state.theme);
    this.scene = new Scene(profile, this.store);
    const { whole } = this.scene;
    const usual = this.scene.profile.firstMetric;
    this.palette = new Palette(whole.metric === usual ? whole : this.scene.allOf(usual));
    this.timeline = new Timeline(this);
    this.stackMenus = new StackMenus(this);
    this.#pickers = new Pickers(this);
    this.#tools = [
      button("◐", () => this.switchTheme(), { class: "tool", title: "Dark or light" }),
      button("?", () => this.help.showModal(), { class: "tool", title: "Keys" }),
    ];
    document.title = `${profile.recording.command} – backstay`;
    part("header").after(this.timeline.element);
    part("nav").append(
      element("div", { class: "tabs", role: "tablist" }, ...this.#tabs),
      ...this.#pickers.elements,
      this.stackMenus.chips,
      element("div", { class: "search" }, this.search.outcome, this.search.field),
    );
    part("footer").append(this.notice.element);
    document.addEventListener("copy", (event) => copy(this, event));
    document.body.append(this.tooltip.element, this.help);
    document.addEventListener("keydown", (event) => press(this, event));
    onThemeChange(() => this.#show());
    this.#show();
  }

  /**
   * @param {string} view its key
   * @param {Label} [label] of the function to show there
   */
  open(view, label) {
    if (label && !isFunction(label)) return;
    this.store.go({ view, ...(label && this.scene.choice(label)) });
    this.view?.focus();
  }

  switchTheme() {
    this.store.amend({ theme: isDark() ? "light" : "dark" });
  }

  #show() {
    const { scene } = this;
    const { state, slice, matches } = scene;
    const kind = VIEWS.find(({ key }) => key === state.view) ?? VIEWS[0];
    chooseTheme(state.theme);
    this.#tabs.forEach((tab, i) => (tab.ariaSelected = `${VIEWS[i] === kind}`));
    this.#memos.header.get([scene.overview], () =>
      part("header").replaceChildren(...header(this, this.#tools)),
    );
    this.#pickers.show(scene);
    this.stackMenus.show(scene);
    this.#memos.search.get([slice, state.search], () => this.search.show(scene));
    const subject =
      kind.shows === "subject" ? (state.function ? scene.chosen : scene.subject) : undefined;
    const stressed = this.#memos.stressed.get([subject, matches], () =>
      subject ? [subject] : matches,
    );
    this.timeline.show(stressed);
    this.#memos.footer.get([slice], () => this.#showFooter());
    this.#showView(kind);
  }

  #showFooter() {
    const { slice, whole } = this.scene;
    const { metric, filter } = slice;
    // What was live at one moment is no part of what was left at the end.
    const isPart = whole.weight > 0 && !(metric.isLevel && filter.range);
    const share = isPart ? `, ${percent(slice.weight, whole.weight)} of all` : "";
    const about = metric.hasSums && filter.range && slice.weight ? "about " : "";
    part(".selected").textContent =
      slice === whole ? "" : `Selected: ${about}${metric.amount(slice.weight)}${share}`;
    part(".legend").replaceChildren(...(slice.weight ? legend(slice, this.palette) : []));
  }

  /** @param {ViewKind} kind */
  #showView(kind) {
    const before = this.view;
    const excuses = emptiness(kind, this.scene).map((text) => element("p", {}, text));
    this.view = excuses.length ? undefined : (this.#views.get(kind) ?? kind.make(this));
    if (this.view) this.#views.set(kind, this.view);
    if (this.view !== before) before?.leave?.();
    if (this.view !== before || !this.view) {
      swapContent(
        part("main"),
        this.view?.element ?? element("div", { class: "empty" }, ...excuses),
      );
    }
    this.view?.show();
    const lost = this.view?.isLost ? "The place that was zoomed into is not in these stacks." : "";
    this.notice.show([...unknownNames(kind, this.scene), lost]);
    if (document.activeElement === document.body) this.view?.focus();
    part(".hint > *").textContent = this.view?.hint ?? "";
  }
}

new App(new Profile(JSON.parse(part("#profile").textContent ?? "")));
