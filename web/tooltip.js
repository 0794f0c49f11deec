// The facts about one box, beside the pointer.

/** @import { Box } from "./boxes.js" */
/** @import { Profile } from "./profile.js" */
import { element } from "./dom.js";
import { amount, percent } from "./format.js";
import { ROOT } from "./profile.js";

const OFFSET = 14; // from the pointer, in pixels
const MAX_NAME_LENGTH = 600;

/** @param {Box} box */
function remarks({ call, isBroken }) {
  if (call.label.kind === "broken") return ["The walk stopped here: the callers are unknown"];
  return [
    call.isInlined ? "Inlined into its caller" : "",
    call.label.kind === "kernel" ? "In the kernel" : "",
    isBroken ? "In a broken stack" : "",
  ].filter(Boolean);
}

export class Tooltip {
  element = element("div", {
    class: "tooltip",
    role: "tooltip",
    "aria-live": "polite",
    hidden: "",
  });
  #profile;
  /** @type {Box | undefined} */
  #box;

  /** @param {Profile} profile */
  constructor(profile) {
    this.#profile = profile;
  }

  /**
   * @param {Box | undefined} box
   * @param {number} x
   * @param {number} y
   */
  show(box, x, y) {
    this.element.hidden = !box;
    if (!box) return;
    if (box !== this.#box) this.element.replaceChildren(...this.#describe(box));
    this.#box = box;
    const { offsetWidth: width, offsetHeight: height } = this.element;
    const left = Math.max(Math.min(x + OFFSET, innerWidth - width - OFFSET), 0);
    const top = y + OFFSET + height > innerHeight ? y - OFFSET - height : y + OFFSET;
    this.element.style.translate = `${Math.round(left)}px ${Math.round(Math.max(top, 0))}px`;
  }

  /** @param {number} weight */
  #amount(weight) {
    const { total, overview } = this.#profile;
    return `${percent(weight, total[ROOT])} · ${amount(weight, overview.selection.unit)}`;
  }

  /** @param {Box} box */
  #describe(box) {
    const { label, total, node } = box.call;
    const isCode = node !== undefined && label.binary !== "";
    const countsCalls = this.#profile.overview.selection.metric === "calls";
    const facts = Object.entries({
      [countsCalls && isCode ? "With callees" : "Total"]: this.#amount(total),
      [countsCalls ? "Called" : "Own"]: isCode ? this.#amount(this.#profile.own(node)) : "",
      Binary: label.binary,
      Source: isCode ? this.#profile.position(node) : "",
    }).filter(([, value]) => value);
    const isLong = label.name.length > MAX_NAME_LENGTH;
    const name = isLong ? `${label.name.slice(0, MAX_NAME_LENGTH)}…` : label.name;
    return [
      element("strong", { class: "code" }, name),
      element("div", { class: box.isBroken ? "warning" : "faint" }, remarks(box).join(" · ")),
      element(
        "dl",
        {},
        ...facts.flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]),
      ),
    ];
  }
}
