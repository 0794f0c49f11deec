// A few words above the footer, which move nothing.

import { element } from "./dom.js";

export class Notice {
  #lasting = element("div");
  #passing = element("div", { class: "one-line" });
  element = element("div", { class: "notice", role: "status" }, this.#lasting, this.#passing);

  constructor() {
    for (const type of ["keydown", "pointerdown", "wheel", "popstate"])
      addEventListener(type, () => this.#passing.replaceChildren(), { capture: true });
  }

  /** @param {string[]} sentences that hold for the present state */
  show(sentences) {
    const text = sentences.filter(Boolean).join(" ");
    if (text !== this.#lasting.textContent) this.#lasting.textContent = text;
  }

  /** @param {string} text the answer to a key, which stays until the user does anything else */
  flash(text) {
    this.#passing.textContent = text;
  }
}
