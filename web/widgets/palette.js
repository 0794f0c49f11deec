// The colours of a flame graph. A hue stands for a binary or a language; a function's name varies it a little, so
// that neighbours can be told apart.

/** @import { Label } from "../model/profile.js" */
/** @import { Slice } from "../model/slice.js" */
import { isFunction } from "../model/profile.js";
import { isDark, onThemeChange } from "./theme.js";

const BINARY_HUES = [58, 98, 150, 305, 192]; // for the binaries with the most self time
const MIN_AREA = 0.05; // of the root's box: a binary that covers less gets no hue of its own
const OTHER_HUE = 75;
const YELLOW_HUE = 98;
const KERNEL_HUE = 250;
const BROKEN_HUE = 5;
/** @type {Record<string, number>} A runtime's own code is a dull shade of its language. */
const LANGUAGE_HUES = {
  Python: 150,
  Java: 183,
  JavaScript: 122,
  Ruby: 335,
  PHP: 286,
  Perl: 212,
  Lua: 310,
};
const MIN_HUE_DISTANCE = 40; // of a binary from a language of the profile

/**
 * @typedef {object} Look
 * @property {boolean} [isInlined]
 * @property {boolean} [isBroken] the box is part of a broken stack
 * @property {boolean} [isFaded] a search or a zoom has put it in the background
 */

/**
 * From -1 to 1.
 * @param {string} name
 */
function variation(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  return name ? hash / 2 ** 31 : 0;
}

/**
 * What labels of one colour have in common.
 * @param {Label} label
 */
function groupKey({ language, runtime, binary }) {
  return runtime ? `${runtime} runtime` : language || binary;
}

/**
 * A nameless label for each binary, language and runtime; those with the most self weight first.
 * @param {Slice} slice
 */
function rankBinaries({ profile, tree, self, total }) {
  const weights = new Float64Array(profile.labels.length);
  const areas = new Float64Array(profile.labels.length);
  for (let call = 0; call < tree.size; call++) {
    weights[tree.labelNumber[call]] += self[call];
    areas[tree.labelNumber[call]] += total[call];
  }
  /** @type {Map<string, {label: Label, weight: number, area: number}>} */
  const binaries = new Map();
  for (const label of profile.labels.filter(isFunction)) {
    const binary = binaries.get(groupKey(label)) ?? {
      label: { ...label, name: "" },
      weight: 0,
      area: 0,
    };
    binary.weight += weights[label.number];
    binary.area += areas[label.number];
    binaries.set(groupKey(label), binary);
  }
  return [...binaries.values()].sort((a, b) => b.weight - a.weight);
}

export class Palette {
  /** @type {Map<string, number>} */
  #hues = new Map();
  /** @type {Map<Label, string[]>} by look: a repaint asks for tens of thousands */
  #fills = new Map();

  /** @param {Slice} whole the hues stay the same whatever is chosen later */
  constructor(whole) {
    onThemeChange(() => this.#fills.clear());
    const ranked = rankBinaries(whole);
    const isOfLanguage = (/** @type {Label} */ label) => Boolean(label.language || label.runtime);
    const programs = ranked.filter(
      ({ label }) => label.kind === "function" && !label.isState && !isOfLanguage(label),
    );
    const taken = ranked.map(({ label }) => LANGUAGE_HUES[label.language || label.runtime]);
    const free = BINARY_HUES.filter(
      (hue) => !taken.some((other) => Math.abs(hue - other) < MIN_HUE_DISTANCE),
    );
    programs.slice(0, free.length).forEach(({ label, area }, rank) => {
      if (area >= MIN_AREA * whole.weight) this.#hues.set(label.binary, free[rank]);
    });
    const hasHue = (/** @type {Label} */ label) =>
      label.kind === "kernel" ||
      label.isState ||
      isOfLanguage(label) ||
      this.#hues.has(label.binary);
    const samples = ranked.map(({ label }) => label).sort((a, b) => +a.isState - +b.isState);
    /** @type {Label} */
    const other = { ...whole.profile.labels[0], name: "", kind: "function", binary: "\0" };
    const nameOf = (/** @type {Label} */ label) =>
      isOfLanguage(label) ? groupKey(label) : label.place;
    /** One for each colour, with a label that has it. The last is for all other binaries. */
    this.groups = [
      ...samples.filter(hasHue).map((label) => ({ name: nameOf(label), label })),
      { name: "others", label: other },
    ];
    const numbers = new Map(this.groups.map(({ label }, i) => [groupKey(label), i]));
    /** By the label's number. */
    this.groupOf = Uint8Array.from(
      whole.profile.labels,
      (label) => numbers.get(groupKey(label)) ?? this.groups.length - 1,
    );
  }

  /**
   * For a canvas: in the present theme.
   * @param {Label} label
   * @param {Look} look
   */
  fill(label, look) {
    let fills = this.#fills.get(label);
    if (!fills) this.#fills.set(label, (fills = []));
    const index = (look.isInlined ? 1 : 0) + (look.isBroken ? 2 : 0) + (look.isFaded ? 4 : 0);
    return (fills[index] ??= this.mix(label, look, isDark()));
  }

  /**
   * @param {Label} label
   * @param {Look} look
   * @param {boolean} isOnDark
   */
  mix(label, { isInlined, isBroken, isFaded }, isOnDark) {
    const shift = variation(label.name);
    const [hue, chroma] = this.#tint(label, Boolean(isBroken));
    if (isFaded) return `oklch(${isOnDark ? 0.31 : 0.94} ${chroma / 7} ${hue})`;
    // Yellows turn muddy unless they are lighter than the rest.
    const lift = 0.05 * Math.max(1 - Math.abs(hue - YELLOW_HUE) / 40, 0);
    const lightness = (isOnDark ? 0.73 : 0.82) + lift + 0.025 * shift + (isInlined ? 0.08 : 0);
    return `oklch(${lightness} ${chroma * (isInlined ? 0.5 : 1)} ${hue + 8 * shift})`;
  }

  /**
   * @param {Label} label
   * @param {boolean} isBroken
   * @returns {[hue: number, chroma: number]}
   */
  #tint(label, isBroken) {
    if (label.kind === "broken") return [BROKEN_HUE, 0.13];
    if (label.kind === "task") return [OTHER_HUE, 0.005];
    if (label.kind === "kernel") return [KERNEL_HUE, 0.085];
    if (label.isState) return [KERNEL_HUE, 0.012];
    if (isBroken) return [BROKEN_HUE, 0.055];
    if (label.language) return [LANGUAGE_HUES[label.language], 0.12];
    if (label.runtime) return [LANGUAGE_HUES[label.runtime], 0.03];
    const hue = this.#hues.get(label.binary);
    return hue === undefined ? [OTHER_HUE, 0.035] : [hue, 0.105];
  }
}
