// The facts about one box, beside the pointer.

/** @import { Box } from "../model/boxes.js" */
/** @import { Slice } from "../model/slice.js" */
import { element, facts } from "./dom.js";
import { isFunction } from "../model/profile.js";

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
 * @param {Slice} slice
 * @param {Box} box
 */
function describe(slice, box) {
  const { label, total, self, number } = box.call;
  const isCode = self !== undefined && isFunction(label);
  const line = isCode && number !== undefined ? slice.lineOf(number) : undefined;
  const isLong = label.name.length > MAX_NAME_LENGTH;
  const name = isLong ? `${label.name.slice(0, MAX_NAME_LENGTH)}…` : label.name;
  return [
    element("strong", { class: "code" }, name),
    element("div", { class: box.isBroken ? "warning" : "faint" }, remarks(box).join(" · ")),
    facts({
      [slice.countsCalls && isCode ? "With callees" : "Total"]: slice.describe(total),
      [slice.countsCalls ? "Called" : "Self"]: isCode ? slice.describe(self) : "",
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
   * @param {number} x
   * @param {number} y
   */
  show(slice, box, x, y) {
    this.element.hidden = !box;
    if (!box) return;
    if (box !== this.#box) this.element.replaceChildren(...describe(slice, box));
    this.#box = box;
    const { offsetWidth: width, offsetHeight: height } = this.element;
    const left = Math.max(Math.min(x + OFFSET, innerWidth - width - OFFSET), 0);
    const top = y + OFFSET + height > innerHeight ? y - OFFSET - height : y + OFFSET;
    this.element.style.translate = `${Math.round(left)}px ${Math.round(Math.max(top, 0))}px`;
  }
}
