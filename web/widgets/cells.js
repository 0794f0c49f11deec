// What the views of functions have in common.

/** @import { App } from "../main.js" */
/** @import { Label } from "../model/profile.js" */
/** @import { Slice } from "../model/slice.js" */
import { element, meter } from "./dom.js";
import { swatch } from "./legend.js";
import { splitAtArguments } from "../model/names.js";

/**
 * @param {Slice} slice
 * @param {number} weight
 * @param {number} most the weight that fills the bar
 */
export function shareCell(slice, weight, most) {
  return weight ? meter(slice.share(weight), weight / most) : "";
}

/**
 * A share on a bar, and beside it the amount.
 * @param {Slice} slice
 * @param {number} weight
 * @param {number} most the weight that fills the bar
 */
export function costCell(slice, weight, most) {
  const size = element("span", { class: "faint" }, weight ? slice.metric.figure(weight) : "");
  return element("span", { class: "cost" }, size, " ", shareCell(slice, weight, most));
}

/**
 * @param {App} app
 * @param {Label} label
 * @param {boolean} isInlined
 */
export function nameCell({ palette }, label, isInlined) {
  const parts = splitAtArguments(label.name).map((part, i) =>
    element("span", { class: i % 2 ? "arguments faint" : "" }, part),
  );
  const name = element("span", { class: "code name", title: label.name });
  name.append(swatch(palette, label, { isInlined }), ...parts);
  if (isInlined) name.append(element("i", { class: "faint" }, " inlined"));
  return name;
}

/** @param {Label} label */
export function binaryCell({ binary, place }) {
  return element("span", { class: "faint", title: binary }, place);
}

/**
 * The chosen function, and its costs.
 * @param {App} app
 */
export function subjectLine(app) {
  const { slice, subject } = app.scene;
  const [self, total] = [slice.byLabel.self, slice.byLabel.total].map((all) => all[subject.number]);
  const cost = (/** @type {string} */ term, /** @type {number} */ weight) =>
    element("span", {}, element("span", { class: "faint" }, `${term} `), slice.describe(weight));
  const isInlined = total > 0 && !slice.byLabel.isCalled[subject.number];
  return [
    element("h2", { class: "one-line" }, nameCell(app, subject, isInlined)),
    binaryCell(subject),
    cost(slice.countsCalls ? "Called" : "Self", self),
    cost(slice.countsCalls ? "With callees" : "Total", total),
  ];
}
