// Puts the page together. Its parts change the state in the store, and then all of them show the
// scene that follows from it.

/** @import { Label } from "./model/profile.js" */
/** @import { View, ViewKind } from "./views/views.js" */
import { button, element, part, swapContent } from "./widgets/dom.js";
import { percent } from "./model/format.js";
import { header } from "./controls/header.js";
import { helpDialog } from "./controls/help.js";
import { legend } from "./widgets/legend.js";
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

/**
 * Why a view has nothing to show, or "".
 * @param {ViewKind} kind
 * @param {Scene} scene
 */
function emptiness({ shows }, scene) {
  const { slice, whole } = scene;
  if (shows === "profile") return "";
  const unseen = scene.overview.trust.caveats.find(
    ({ kind, is_warning }) => kind === "out-of-sight" && is_warning,
  );
  if (whole.weight === 0) return unseen?.text ?? `There are no ${whole.metric.name} to show.`;
  if (slice.weight === 0) return "Nothing was recorded in this selection. Esc widens it.";
  const isMissing = shows === "subject" && slice.byLabel.total[scene.subject.number] === 0;
  return isMissing ? `${scene.subject.name} is in none of the selected stacks.` : "";
}

export class App {
  store = new Store(() => this.#show());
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
      this.search.outcome,
      this.search.field,
    );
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
    const zoom = view === this.store.state.view ? this.store.state.zoom : "";
    this.store.go({ view, zoom, ...(label && this.scene.choice(label)) });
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
    const subject = kind.shows === "subject" ? scene.subject : undefined;
    const stressed = this.#memos.stressed.get([subject, matches], () =>
      subject ? [subject] : matches,
    );
    this.timeline.show(stressed);
    this.#memos.footer.get([slice, isDark()], () => this.#showFooter());
    this.#showView(kind);
  }

  #showFooter() {
    const { slice, whole } = this.scene;
    const share = `${percent(slice.weight, whole.weight)} of all`;
    part(".selected").textContent =
      slice === whole ? "" : `Selected: ${slice.metric.amount(slice.weight)}, ${share}`;
    part(".legend").replaceChildren(...legend(slice, this.palette));
  }

  /** @param {ViewKind} kind */
  #showView(kind) {
    const before = this.view;
    const excuse = emptiness(kind, this.scene);
    this.view = excuse ? undefined : (this.#views.get(kind) ?? kind.make(this));
    if (this.view) this.#views.set(kind, this.view);
    if (this.view !== before) before?.leave?.();
    if (this.view !== before || excuse) {
      swapContent(part("main"), this.view?.element ?? element("p", { class: "empty" }, excuse));
    }
    this.view?.show();
    if (document.activeElement === document.body) this.view?.focus();
    part(".hint > *").textContent = this.view?.hint ?? "";
  }
}

new App(new Profile(JSON.parse(part("#profile").textContent ?? "")));
