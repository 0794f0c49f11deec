// What the colours mean, and how much of the slice each binary has to itself.

/** @import { Look, Palette } from "./palette.js" */
/** @import { Label } from "../model/profile.js" */
/** @import { Slice } from "../model/slice.js" */
import { element } from "./dom.js";

/**
 * @param {Palette} palette
 * @param {Label} label
 * @param {Look} look
 */
export function swatch(palette, label, look = {}) {
  const made = element("span", { class: "swatch" });
  made.style.setProperty("--light", palette.mix(label, look, false));
  made.style.setProperty("--dark", palette.mix(label, look, true));
  return made;
}

/**
 * Without a library's version, or what else follows the first dot of its name.
 * @param {string} binary
 */
function shorter(binary) {
  return binary.replace(/\..*(?<=\.so)(\.[\d.]+)?$/, ".so");
}

/**
 * @param {Slice} slice
 * @param {Palette} palette
 */
export function legend(slice, palette) {
  const { profile, tree } = slice;
  const weights = new Float64Array(palette.groups.length);
  for (let call = 0; call < tree.size; call++) {
    weights[palette.groupOf[tree.labelNumber[call]]] += slice.self[call];
  }
  /** @type {(Node | string)[][]} */
  const entries = palette.groups.flatMap(({ name, label }, i) => {
    if (!name || (i === palette.groups.length - 1 && !weights[i])) return [];
    const share = element("span", { class: "faint", title: "Its share of the self cost" });
    share.append(` ${slice.share(weights[i])}`);
    return [[swatch(palette, label), element("span", { title: name }, shorter(name)), share]];
  });
  if (profile.frames.some((lines) => lines.length > 1)) {
    const pale = swatch(palette, palette.groups[0].label, { isInlined: true });
    entries.push([pale, element("i", {}, "inlined")]);
  }
  const broken = profile.labels.find(({ kind }) => kind === "broken");
  if (broken) entries.push([swatch(palette, broken), "broken stacks"]);
  return entries.map((entry) => element("span", { class: "one-line" }, ...entry));
}
