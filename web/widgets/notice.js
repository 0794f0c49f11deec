// A few words above the footer, which move nothing.

import { element } from "./dom.js";

const FLASH_MS = 2500;

export class Notice {
  #lasting = element("div");
  #passing = element("div", { class: "one-line" });
  element = element("div", { class: "notice", role: "status" }, this.#lasting, this.#passing);
  #timer = 0;

  /** @param {string[]} sentences that hold for the present state */
  show(sentences) {
    const text = sentences.filter(Boolean).join(" ");
    if (text !== this.#lasting.textContent) this.#lasting.textContent = text;
  }

  /** @param {string} text the answer to a key, which goes away by itself */
  flash(text) {
    clearTimeout(this.#timer);
    this.#passing.textContent = text;
    this.#timer = setTimeout(() => this.#passing.replaceChildren(), FLASH_MS);
  }
}
