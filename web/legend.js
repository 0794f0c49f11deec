// What the colours of a flame graph mean.

/** @import { Look, Palette } from "./palette.js" */
/** @import { Label, Profile } from "./profile.js" */
import { element } from "./dom.js";
import { percent } from "./format.js";
import { ROOT } from "./profile.js";

/**
 * @param {Profile} profile
 * @param {Palette} palette
 */
export function legend(profile, palette) {
  /**
   * @param {Label} label
   * @param {Look} look
   * @param {(Node | string)[]} words
   */
  const entry = (label, look, ...words) => {
    const swatch = element("span", { class: "swatch" });
    const tint = () => (swatch.style.background = palette.fill(label, look));
    tint();
    palette.onChange(tint);
    return element("span", { class: "one-line" }, swatch, ...words);
  };
  const entries = palette.legend.map(({ name, label, weight }) => {
    const share = percent(weight, profile.total[ROOT]);
    const own = element(
      "span",
      { class: "faint", title: "Its own share" },
      weight ? ` ${share}` : "",
    );
    return entry(label, {}, name, own);
  });
  if (palette.other) entries.push(entry(palette.other, {}, "others"));
  if (palette.hasInlined) {
    entries.push(
      entry(
        palette.legend[0]?.label ?? profile.label(ROOT),
        { isInlined: true },
        element("i", {}, "inlined"),
      ),
    );
  }
  const broken = profile.labels.find(({ kind }) => kind === "broken");
  if (broken) entries.push(entry(broken, {}, "broken stacks"));
  return element("div", { class: "legend" }, ...entries);
}
