// The facts about one box, beside the pointer.

/** @import { Box } from "../model/boxes.js" */
/** @import { Slice } from "../model/slice.js" */
import { element, facts } from "./dom.js";
import { isFunction } from "../model/profile.js";

/**
 * @typedef {{x: number, y: number, isByKey?: boolean}} Anchor In the window: the pointer, or the top
 *   left corner of a box that the keyboard chose.
 */

const OFFSET = 14; // from the pointer, in pixels
const MAX_NAME_LENGTH = 600;

/** @param {Box} box */
function remarks({ call, isBroken }) {
  if (call.label.kind === "broken") return ["The walk stopped here: the callers are unknown"];
  return [
    call.isInlined ? "Inlined into its caller" : "",
    call.label.kind === "kernel" ? "In the kernel" : "",
    call.label.language,
    call.label.runtime && `Part of the ${call.label.runtime} runtime`,
    isBroken ? "In a broken stack" : "",
  ].filter(Boolean);
}

/**
 * A caller's box has only the part of its cost that went to the boxes above it.
 * @param {Slice} slice
 * @param {Box} box
 * @returns {Record<string, string>}
 */
function costs(slice, { call: { label, total, self, isRunning }, parent }) {
  const [totalTerm, selfTerm] = slice.countsCalls ? ["With callees", "Called"] : ["Total", "Self"];
  if (isRunning) {
    const all = slice.byLabel.total[label.number];
    return { [totalTerm]: slice.describe(all), [selfTerm]: slice.describe(total) };
  }
  if (self === undefined) {
    const term = parent ? "On this path" : slice.countsCalls ? selfTerm : totalTerm;
    return { [term]: slice.describe(total) };
  }
  if (!isFunction(label)) return { Total: slice.describe(total) };
  return { [totalTerm]: slice.describe(total), [selfTerm]: slice.describe(self) };
}

/**
 * The keyboard's tooltip keeps off the rows that the arrows lead to.
 * @param {Anchor} anchor
 * @param {number} height
 */
function topFor({ y, isByKey }, height) {
  const above = y - OFFSET - height;
  if (isByKey) return above >= 0 ? above : innerHeight - OFFSET - height;
  return y + OFFSET + height > innerHeight ? Math.max(above, 0) : y + OFFSET;
}

/**
 * @param {Slice} slice
 * @param {Box} box
 */
function describe(slice, box) {
  const { label, self, number } = box.call;
  const isCode = self !== undefined && isFunction(label);
  const line = isCode && number !== undefined ? slice.lineOf(number) : undefined;
  const isLong = label.name.length > MAX_NAME_LENGTH;
  const name = isLong ? `${label.name.slice(0, MAX_NAME_LENGTH)}…` : label.name;
  return [
    element("strong", { class: "code" }, name),
    element("div", { class: box.isBroken ? "warning" : "faint" }, remarks(box).join(" · ")),
    facts({
      ...costs(slice, box),
      Binary: label.language ? "" : label.binary,
      Source: line?.file && line.number ? `${line.file}:${line.number}` : (line?.file ?? ""),
    }),
  ];
}

export class Tooltip {
  element = element("div", {
    class: "tooltip",
    role: "tooltip",
    "aria-live": "polite",
    hidden: "",
  });
  /** @type {Box | undefined} */
  #box;

  /**
   * @param {Slice} slice
   * @param {Box | undefined} box
   * @param {Anchor} [anchor]
   */
  show(slice, box, anchor) {
    this.element.hidden = !box;
    if (!box || !anchor) return;
    if (box !== this.#box) this.element.replaceChildren(...describe(slice, box));
    this.#box = box;
    const { offsetWidth: width, offsetHeight: height } = this.element;
    const left = Math.max(Math.min(anchor.x + OFFSET, innerWidth - width - OFFSET), 0);
    this.element.style.translate = `${Math.round(left)}px ${Math.round(topFor(anchor, height))}px`;
  }
}
