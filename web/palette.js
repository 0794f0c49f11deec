// The colours of a flame graph. A hue stands for a binary; a function's name varies it a little, so
// that neighbours can be told apart.

/** @import { Label, Profile } from "./profile.js" */
import { baseName } from "./format.js";
import { ROOT } from "./profile.js";

const BINARY_HUES = [58, 98, 150, 305, 192]; // for the binaries with the most time of their own
const MIN_AREA = 0.05; // of the root's box: a binary that covers less gets no hue of its own
const OTHER_HUE = 75;
const YELLOW_HUE = 98;
const KERNEL_HUE = 250;
const BROKEN_HUE = 5;

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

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

export class Palette {
  /** @type {Map<string, number>} */
  #hues = new Map();
  /** @type {Map<Label, string[]>} by look: a repaint asks for tens of thousands */
  #fills = new Map();

  /** @param {Profile} profile */
  constructor(profile) {
    this.onChange(() => this.#fills.clear());
    /** @type {Map<string, {label: Label, weight: number, area: number}>} */
    const binaries = new Map();
    this.hasInlined = false;
    for (let node = 0; node < profile.size; node++) {
      const label = profile.label(node);
      this.hasInlined ||= profile.isInlined(node);
      if (!label.binary) continue;
      const binary = binaries.get(label.binary) ?? {
        label: { ...label, name: "" },
        weight: 0,
        area: 0,
      };
      binary.weight += profile.own(node);
      binary.area += profile.total[node];
      binaries.set(label.binary, binary);
    }
    const ranked = [...binaries.values()]
      .filter(
        ({ label, area }) => label.kind === "kernel" || area >= MIN_AREA * profile.total[ROOT],
      )
      .sort((a, b) => b.weight - a.weight);
    const programs = ranked.filter(({ label }) => label.kind === "function");
    programs.forEach(({ label }, rank) => {
      if (rank < BINARY_HUES.length) this.#hues.set(label.binary, BINARY_HUES[rank]);
    });
    /** One of the binaries that share the neutral colour, if any do. */
    this.other = [...binaries.values()].find(
      ({ label }) => label.kind === "function" && !this.#hues.has(label.binary),
    )?.label;
    /** The binaries that have a hue of their own. */
    this.legend = ranked
      .filter(({ label }) => label.kind === "kernel" || this.#hues.has(label.binary))
      .map(({ label, weight }) => ({ name: baseName(label.binary), label, weight }));
  }

  /** @param {() => void} listener */
  onChange(listener) {
    darkScheme.addEventListener("change", listener);
  }

  /**
   * @param {Label} label
   * @param {Look} look
   */
  fill(label, look) {
    let fills = this.#fills.get(label);
    if (!fills) this.#fills.set(label, (fills = []));
    const index = (look.isInlined ? 1 : 0) + (look.isBroken ? 2 : 0) + (look.isFaded ? 4 : 0);
    return (fills[index] ??= this.#mix(label, look));
  }

  /**
   * @param {Label} label
   * @param {Look} look
   */
  #mix(label, { isInlined, isBroken, isFaded }) {
    const shift = variation(label.name);
    const [hue, chroma] = this.#tint(label, Boolean(isBroken));
    const isDark = darkScheme.matches;
    if (isFaded) return `oklch(${isDark ? 0.31 : 0.94} ${chroma / 7} ${hue})`;
    // Yellows turn muddy unless they are lighter than the rest.
    const lift = 0.05 * Math.max(1 - Math.abs(hue - YELLOW_HUE) / 40, 0);
    const lightness = (isDark ? 0.73 : 0.82) + lift + 0.025 * shift + (isInlined ? 0.08 : 0);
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
    if (isBroken) return [BROKEN_HUE, 0.055];
    const hue = this.#hues.get(label.binary);
    return hue === undefined ? [OTHER_HUE, 0.035] : [hue, 0.105];
  }
}
