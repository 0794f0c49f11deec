// Reads the string of numbers that src/export/formats/html.c writes, and describes.

const BASE = 31;
const DIGITS = "=".charCodeAt(0);
const LAST_DIGITS = "]".charCodeAt(0);

export class Numbers {
  #text;
  #at = 0;

  /** @param {string} text */
  constructor(text) {
    this.#text = text;
  }

  next() {
    let number = 0;
    let scale = 1;
    let code;
    while ((code = this.#text.charCodeAt(this.#at++)) < LAST_DIGITS) {
      number += (code - DIGITS) * scale;
      scale *= BASE;
    }
    return number + (code - LAST_DIGITS) * scale;
  }

  /** A difference, which may be negative. */
  nextStep() {
    const number = this.next();
    return number % 2 ? (1 - number) / 2 : number / 2;
  }
}
