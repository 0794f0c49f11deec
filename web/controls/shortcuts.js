// The keys that work in every view. help.js lists them.

/** @import { App } from "../main.js" */
/** @import { Label } from "../model/profile.js" */
import { dispatchKey } from "../widgets/dom.js";
import { isFunction } from "../model/profile.js";
import { unwanted } from "../model/stack_filters.js";
import { UNFILTERED, UNZOOMED } from "../model/state.js";
import { VIEWS } from "../views/views.js";

/**
 * Undoes the narrowest choice that is left.
 * @param {App} app
 */
function widen({ store, view }) {
  const filters = /** @type {(keyof typeof UNFILTERED)[]} */ (Object.keys(UNFILTERED));
  const keys = [...(view?.zooms ?? []), /** @type {const} */ ("search"), ...filters];
  const key = keys.find((each) => store.state[each]);
  if (key) store.go({ [key]: "", ...(key === "callees" && UNZOOMED) });
}

/** @param {App} app */
function nextMetric({ scene, store }) {
  const { metrics } = scene.profile;
  store.go({ metric: metrics[(metrics.indexOf(scene.whole.metric) + 1) % metrics.length].name });
}

/** @param {App} app */
function leaveOutPointed({ store, view }) {
  const label = view?.pointed ?? view?.shown;
  if (!label || !isFunction(label)) return;
  const without = [...new Set([...unwanted(store.state), label.title])].join("\n");
  store.go({ without, function: "", binary: "" });
}

/** @param {App} app */
function startAtPointed({ store, view }) {
  const label = view?.pointed ?? view?.shown;
  const callees = label && isFunction(label) ? label.title : "";
  store.go({ callees: callees === store.state.callees ? "" : callees, ...UNZOOMED });
}

/**
 * @param {App} app
 * @param {number} step 1 for the next, -1 for the previous, or 0 for the best
 */
function goToMatch(app, step) {
  const { scene, store, view } = app;
  const labels = scene.rankedMatches.flat().filter(isFunction);
  const at = step ? Math.max(labels.indexOf(/** @type {Label} */ (scene.chosen)) + step, 0) : 0;
  if (view?.goToMatch) view.goToMatch(step);
  else if (labels.length) store.go(scene.choice(labels[at % labels.length]));
  app.view?.focus();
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
    return dispatchKey(event, { Enter: () => goToMatch(app, 0), Escape: clear });
  }
  if (event.target instanceof HTMLSelectElement) return dispatchKey(event, { Escape: leave });
  return dispatchKey(event, {
    ...Object.fromEntries(VIEWS.map(({ key }, i) => [i + 1, () => app.open(key)])),
    Escape: () => widen(app),
    "/": () => search.focus(),
    n: () => goToMatch(app, 1),
    p: () => goToMatch(app, -1),
    "?": () => help.showModal(),
    c: () => app.open("callers", view?.pointed),
    s: () => app.open("source", view?.pointed),
    i: () => app.open(store.state.view === "inverted" ? "" : "inverted"),
    m: () => nextMetric(app),
    t: () => (timeline.element.contains(document.activeElement) ? leave() : timeline.focus()),
    f: () => app.stackMenus.next("frames"),
    l: () => app.stackMenus.next("inlines"),
    w: () => app.stackMenus.next("idle"),
    r: () => startAtPointed(app),
    x: () => leaveOutPointed(app),
    b: () =>
      store.go({ only: store.state.only ? "" : ((view?.pointed ?? view?.shown)?.binary ?? "") }),
    d: () => app.switchTheme(),
    ...view?.keys,
  });
}
