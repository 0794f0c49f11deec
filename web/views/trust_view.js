// How far the profile can be trusted, what was recorded, and what the page holds.

/** @import { App } from "../main.js" */
/** @import { Break, Caveat, Label, Metric, Overview, Profile } from "../model/profile.js" */
import { isAlarming } from "../controls/excuses.js";
import { button, element, facts } from "../widgets/dom.js";
import { baseName, count, duration, percent } from "../model/format.js";
import { describeCode } from "../model/listing.js";
import { Memo } from "../model/scene.js";
import { UNFILTERED, UNZOOMED } from "../model/state.js";

const MAX_BREAKS = 12; // for each reason

/**
 * @param {string} value
 * @param {string} meaning
 * @param {string} amounts that make up a share
 */
function tile(value, meaning, amounts = "") {
  const parts = [element("strong", {}, value), meaning, element("div", {}, amounts)];
  return element("div", { class: "tile" }, ...parts);
}

/** @param {Metric} metric */
function tiles(metric) {
  const { overview, period, isOfCalls } = metric;
  const { trust, recording } = overview;
  const whole = percent(trust.whole_weight, trust.weight);
  const part = `${metric.figure(trust.whole_weight)} of ${metric.amount(trust.weight)}`;
  if (!trust.weight) return [];
  if (isOfCalls)
    return [tile(count(trust.weight), "calls"), tile(whole, "counted in their calling contexts")];
  const unseen = trust.unseen_kernel_ns + trust.unseen_other_ns;
  const times = `${duration(unseen)} of ${duration(recording.cpu_ns)}`;
  const verdict = trust.hides_breaks ? "are not marked as broken" : "are whole";
  return [
    tile(whole, `of the stacks ${verdict}`, part),
    ...(recording.duration_ns ? [tile(count(trust.lost_samples), "samples lost")] : []),
    ...(period && recording.cpu_ns
      ? [tile(percent(unseen, recording.cpu_ns), "of the CPU time is unseen", times)]
      : []),
  ];
}

/**
 * Trust is of the whole profile, so its links undo whatever would hide the function.
 * @param {App} app
 * @param {Label} label
 */
function openCallers(app, label) {
  const { scene } = app;
  const isFolded = scene.whole.byLabel.total[label.number] === 0;
  const frames = isFolded && { frames: "all", inlines: "shown" };
  app.store.go({ view: "callers", ...UNFILTERED, ...UNZOOMED, ...frames, ...scene.choice(label) });
  app.view?.focus();
}

/**
 * @param {App} app
 * @param {number} weight
 * @param {(Node | string)[]} place
 */
function breakRow({ scene }, weight, ...place) {
  const { metric } = scene.whole;
  const cells = [metric.amount(weight), percent(weight, scene.overview.trust.weight), ...place];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
}

/**
 * Where the walks stopped.
 * @param {App} app
 * @param {Break[]} breaks for one reason
 */
function breaksTable(app, breaks) {
  const rows = breaks.slice(0, MAX_BREAKS).map(({ function: name, binary, weight }) => {
    const label = app.scene.profile.findFunction(name, binary);
    const link = label && button(name, () => openCallers(app, label), { class: "link code" });
    return breakRow(app, weight, link ?? name, baseName(binary));
  });
  const rest = breaks.slice(MAX_BREAKS).reduce((sum, { weight }) => sum + weight, 0);
  return element("table", {}, ...rows, rest ? breakRow(app, rest, "elsewhere") : "");
}

/**
 * @param {App} app
 * @param {Caveat} caveat
 */
function caveatItem(app, caveat) {
  const { kind, text, places, remedy } = caveat;
  const { trust } = app.scene.overview;
  const breaks = trust.breaks.filter(
    ({ reason }) => kind === "broken" && text.endsWith(`broken: ${reason}.`),
  );
  return element(
    "li",
    {},
    element("div", isAlarming(caveat, trust) ? { class: "warning" } : {}, text),
    ...(breaks.length
      ? [breaksTable(app, breaks)]
      : places.map((place) => element("div", { class: "code" }, place))),
    element("div", { class: "faint" }, remedy),
  );
}

/** @param {Overview} overview */
function recordingFacts({ recording, tracing, words }) {
  const { start_unix_ns, period_ns, duration_ns, cpu_ns, exit_status } = recording;
  const isSampled = !tracing && period_ns > 0;
  return facts({
    Command: element("span", { class: "code" }, recording.command),
    Started: start_unix_ns ? new Date(start_unix_ns / 1e6).toLocaleString() : "",
    Machine: recording.machine,
    Source: tracing?.hooks ?? recording.sampler,
    Period: isSampled ? duration(period_ns) : "",
    Kernel: isSampled ? `${recording.sees_kernel ? "sampled" : "not sampled"}` : "",
    Elapsed: duration_ns ? duration(duration_ns) : "",
    "CPU time": cpu_ns ? duration(cpu_ns) : "",
    "Exit status": exit_status === null || !duration_ns ? "" : `${exit_status}`,
    Filters: words.filtering,
  });
}

/** @param {Profile} profile */
function contents(profile) {
  const { metrics, code } = profile;
  const rounded = metrics
    .filter(({ tick }) => tick > 1)
    .map(
      ({ name, tick }) =>
        `To keep the page small, the times of ${name} are rounded down to ` +
        `${duration(tick * 1000)}. The weights are exact.`,
    );
  const files = Object.keys(code.files).map((path) => element("li", { class: "code" }, path));
  return [
    ...[...describeCode(profile), ...rounded].map((text) => element("p", {}, text)),
    element("ul", { class: "files" }, ...files),
  ];
}

export class TrustView {
  hint = "Of the whole profile, whatever is selected";

  element = element("section", { class: "trust", tabindex: "0" });
  #app;
  #shown = new Memo();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
  }

  show() {
    this.#shown.get([this.#app.scene.overview], () => this.#fill());
  }

  focus() {
    this.element.focus();
  }

  #fill() {
    const app = this.#app;
    const { profile, overview } = app.scene;
    const { caveats } = overview.trust;
    const verdict = element(
      "div",
      {},
      element("div", { class: "tiles" }, ...tiles(app.scene.whole.metric)),
      element("h3", {}, "Caveats"),
      caveats.length
        ? element("ul", { class: "caveats" }, ...caveats.map((caveat) => caveatItem(app, caveat)))
        : element("p", { class: "faint" }, "None."),
    );
    const background = element(
      "div",
      {},
      element("h3", {}, "The recording"),
      recordingFacts(overview),
      element("h3", {}, "What this page holds"),
      ...contents(profile),
    );
    this.element.replaceChildren(verdict, background);
  }
}
