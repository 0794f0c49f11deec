// The keys that work in every view. help.js lists them.

/** @import { App } from "../main.js" */
import { dispatchKey } from "../widgets/dom.js";
import { isFunction } from "../model/profile.js";
import { unwanted } from "../model/stack_filters.js";
import { VIEWS } from "../views/views.js";

/**
 * Undoes the narrowest choice that is left.
 * @param {App} app
 */
function widen({ store }) {
  const keys = /** @type {const} */ ([
    "zoom",
    "search",
    "only",
    "without",
    "idle",
    "range",
    "window",
    "thread",
    "process",
  ]);
  const key = keys.find((each) => store.state[each]);
  if (key) store.go({ [key]: "" });
}

/** @param {App} app */
function nextMetric({ scene, store }) {
  const { metrics } = scene.profile;
  store.go({ metric: metrics[(metrics.indexOf(scene.whole.metric) + 1) % metrics.length].name });
}

/** @param {App} app */
function leaveOutPointed({ store, view }) {
  const label = view?.pointed;
  if (!label || !isFunction(label)) return;
  const without = [...new Set([...unwanted(store.state), label.title])].join("\n");
  store.go({ without, function: "", binary: "" });
}

/** @param {App} app */
function goToMatch({ scene, store, view }) {
  const { total } = scene.slice.byLabel;
  const [heaviest] = [...(scene.matches ?? [])].sort((a, b) => total[b.number] - total[a.number]);
  if (view?.goToMatch) view.goToMatch();
  else if (heaviest) store.go(scene.choice(heaviest));
  view?.focus();
}

/**
 * @param {App} app
 * @param {KeyboardEvent} event
 */
export function press(app, event) {
  const { store, search, timeline, help, view } = app;
  if (help.open) return dispatchKey(event, { "?": () => help.close() });
  const leave = () => (app.view ?? timeline).focus();
  if (event.target === search.field) {
    const clear = () => {
      store.go({ search: "" });
      leave();
    };
    return dispatchKey(event, { Enter: () => goToMatch(app), Escape: clear });
  }
  if (event.target instanceof HTMLSelectElement) return dispatchKey(event, { Escape: leave });
  return dispatchKey(event, {
    ...Object.fromEntries(VIEWS.map(({ key }, i) => [i + 1, () => app.open(key)])),
    Escape: () => widen(app),
    "/": () => search.focus(),
    "?": () => help.showModal(),
    c: () => app.open("callers", view?.pointed),
    s: () => app.open("source", view?.pointed),
    i: () => app.open(store.state.view === "inverted" ? "" : "inverted"),
    m: () => nextMetric(app),
    t: () => (timeline.element.contains(document.activeElement) ? leave() : timeline.focus()),
    f: () => app.stackMenus.next("frames"),
    l: () => app.stackMenus.next("inlines"),
    w: () => app.stackMenus.next("idle"),
    x: () => leaveOutPointed(app),
    b: () => store.go({ only: store.state.only ? "" : (view?.pointed?.binary ?? "") }),
    d: () => app.switchTheme(),
    ...view?.keys,
  });
}
