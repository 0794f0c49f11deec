// How far the profile can be trusted, what was recorded, and what the page holds.

/** @import { App } from "../main.js" */
/** @import { Break, Caveat, Metric, Overview, Profile } from "../model/profile.js" */
import { button, element, facts } from "../widgets/dom.js";
import { baseName, count, duration, percent } from "../model/format.js";
import { describeCode } from "../model/listing.js";
import { Memo } from "../model/scene.js";

const MAX_BREAKS = 30;

/**
 * @param {string} value
 * @param {string} meaning
 */
function tile(value, meaning) {
  return element("div", { class: "tile" }, element("strong", {}, value), meaning);
}

/** @param {Metric} metric */
function tiles({ overview: { trust, recording }, period, isOfCalls }) {
  const whole = percent(trust.whole_weight, trust.weight);
  if (!trust.weight) return [];
  if (isOfCalls)
    return [tile(count(trust.weight), "calls"), tile(whole, "counted in their calling contexts")];
  const unseen = percent(trust.unseen_kernel_ns + trust.unseen_other_ns, recording.cpu_ns);
  const verdict = trust.hides_breaks ? "are not marked as broken" : "are whole";
  return [
    tile(whole, `of the stacks ${verdict}`),
    ...(recording.duration_ns ? [tile(count(trust.lost_samples), "samples lost")] : []),
    ...(period && recording.cpu_ns ? [tile(unseen, "of the CPU time is unseen")] : []),
  ];
}

/** @param {Caveat} caveat */
function caveatItem({ text, is_warning, places, remedy }) {
  return element(
    "li",
    {},
    element("div", is_warning ? { class: "warning" } : {}, text),
    ...places.map((place) => element("div", { class: "code" }, place)),
    element("div", { class: "faint" }, remedy),
  );
}

/**
 * @param {App} app
 * @param {Break} broken
 */
function breakRow(app, { reason, function: name, binary, weight }) {
  const { profile, overview } = app.scene;
  const label = profile.findFunction(name, binary);
  const cells = [
    percent(weight, overview.trust.weight),
    label ? button(name, () => app.open("callers", label), { class: "link code" }) : name,
    baseName(binary),
    reason,
  ];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
}

/** @param {App} app */
function breaksSection(app) {
  const { breaks, weight, whole_weight } = app.scene.overview.trust;
  if (breaks.length === 0) return [];
  const listed = breaks.slice(0, MAX_BREAKS);
  const rows = listed.map((broken) => breakRow(app, broken));
  const unlisted = listed.reduce((left, broken) => left - broken.weight, weight - whole_weight);
  const rest = breaks.length > MAX_BREAKS ? `and ${percent(unlisted, weight)} elsewhere` : "";
  return [
    element("h3", {}, "Where walks stopped"),
    element("table", {}, ...rows),
    element("p", { class: "faint" }, rest),
  ];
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
        ? element("ul", { class: "caveats" }, ...caveats.map(caveatItem))
        : element("p", { class: "faint" }, "None."),
      ...breaksSection(app),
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
