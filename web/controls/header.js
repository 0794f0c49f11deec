// What was recorded, and in a few words how far it can be trusted.

/** @import { App } from "../main.js" */
import { button, element } from "../widgets/dom.js";
import { amount } from "../model/format.js";
import { isAlarming } from "./excuses.js";

/**
 * @param {App} app
 * @param {HTMLElement[]} tools
 */
export function header({ scene, store }, tools) {
  const files = Object.keys(scene.profile.code.files).length;
  const { recording, words, trust } = scene.overview;
  const warnings = trust.caveats.filter((caveat) => isAlarming(caveat, trust));
  const isBroken = warnings.some(({ kind }) => kind === "broken");
  const mood = isBroken ? "warning" : trust.weight ? "good" : "faint";
  const link = (/** @type {string} */ text, /** @type {string} */ kind) =>
    button(text, () => store.go({ view: "trust" }), { class: `link ${kind}` });
  const verdict = words.wholeness || "Nothing seen";
  const embeds = `Embeds source text from ${amount(files, "files")}`;
  const summary = [words.recording, words.filtering].filter(Boolean).join(". ");
  return [
    element(
      "div",
      { class: "title" },
      element("h1", { class: "code one-line", title: recording.command }, recording.command),
      ...(files ? [link(embeds, "embeds")] : []),
      ...tools,
      element("span", { class: "brand" }, "backstay"),
    ),
    element(
      "div",
      { class: "subtitle" },
      element("span", { class: "faint one-line", title: summary }, summary),
      link(verdict, `verdict ${mood}`),
      ...warnings.slice(0, 1).map(({ text }) => link(text, "gist one-line warning")),
    ),
  ];
}
