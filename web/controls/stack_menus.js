// The menus that choose how stacks are shown, and a chip for each filter that leaves some out.

/** @import { App } from "../main.js" */
/** @import { Scene } from "../model/scene.js" */
import { button, element } from "../widgets/dom.js";
import { FRAMES } from "../model/folding.js";
import { baseName } from "../model/format.js";
import { Memo } from "../model/scene.js";
import { isIdle, unwanted } from "../model/stack_filters.js";
import { UNZOOMED } from "../model/state.js";

/**
 * @typedef {object} Menu
 * @property {"frames" | "inlines" | "idle"} key in the state
 * @property {Record<string, string>} options their words, by their values
 * @property {(scene: Scene) => boolean} applies to the profile
 * @property {(scene: Scene) => string} value
 */

/** @type {Menu[]} */
const MENUS = [
  {
    key: "frames",
    options: FRAMES,
    applies: ({ recorded }) => recorded.canFold,
    value: ({ frames }) => frames,
  },
  {
    key: "inlines",
    options: { shown: "Inlines shown", folded: "Inlines folded" },
    applies: ({ recorded }) => recorded.frames.some((lines) => lines.length > 1),
    value: ({ foldsInlines }) => (foldsInlines ? "folded" : "shown"),
  },
  {
    key: "idle",
    options: { "": "With idle time", hidden: "Idle hidden" },
    applies: ({ recorded }) => recorded.labels.some(isIdle),
    value: ({ state }) => state.idle && "hidden",
  },
];

export class StackMenus {
  chips = element("span", { class: "chips" });
  menus = MENUS.map(({ key }) => element("select", { "aria-label": key }));
  #app;
  #shown = new Memo();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    MENUS.forEach(({ key, options, applies }, i) => {
      const menu = this.menus[i];
      menu.append(...Object.entries(options).map(([value, words]) => new Option(words, value)));
      menu.hidden = !applies(app.scene);
      menu.addEventListener("change", () => app.store.go({ [key]: menu.value, ...UNZOOMED }));
    });
  }

  /** @param {Menu["key"]} key of the menu that is to go on to its next option */
  next(key) {
    const menu = this.menus[MENUS.findIndex((each) => each.key === key)];
    const { value } = menu.options[(menu.selectedIndex + 1) % menu.length];
    if (!menu.hidden) this.#app.store.go({ [key]: value, ...UNZOOMED });
  }

  /** @param {Scene} scene */
  show(scene) {
    const { store } = this.#app;
    const { without, only, callees } = scene.state;
    MENUS.forEach(({ value }, i) => (this.menus[i].value = value(scene)));
    this.#shown.get([without, only, callees], () => {
      const chip = (/** @type {string} */ text, /** @type {Partial<Scene["state"]>} */ undone) =>
        button(`× ${text}`, () => store.go(undone), { class: "one-line", title: text });
      const titles = unwanted(scene.state);
      const others = (/** @type {string} */ title) => titles.filter((each) => each !== title);
      this.chips.replaceChildren(
        ...titles.map((title) => chip(`Without ${title}`, { without: others(title).join("\n") })),
        ...(callees ? [chip(`From ${callees} down`, { callees: "", ...UNZOOMED })] : []),
        ...(only ? [chip(`Only in ${baseName(only)}`, { only: "" })] : []),
      );
    });
  }
}
