// Draws boxes on a canvas.

/** @import { Box } from "./boxes.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Label } from "./profile.js" */

// In CSS pixels.
export const ROW_HEIGHT = 20;
export const MIN_BOX_WIDTH = 0.2;
const TEXT_INSET = 4;
const HATCH_SPACING = 7;
const FONT_SIZE = 11.5;

const BOX_INK = "#211a14"; // boxes are light in both colour schemes

/**
 * @typedef {object} Scene
 * @property {Box} root
 * @property {Box} focus the box that is zoomed into
 * @property {Set<Label>} [matches] of a search
 * @property {number} start the weight at the canvas's left edge
 * @property {number} end
 * @property {number} top how far the graph is scrolled
 */

export class Painter {
  width = 0;
  height = 0;
  #canvas;
  #context;
  #palette;
  #style = { faint: "", page: "", font: "", characterWidth: 0 };

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Palette} palette
   */
  constructor(canvas, palette) {
    this.#canvas = canvas;
    this.#context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.#palette = palette;
  }

  /** @param {Scene} scene */
  paint(scene) {
    this.#prepare();
    const scale = this.width / (scene.end - scene.start);
    const lastRow = (scene.top + this.height) / ROW_HEIGHT;
    scene.root.walk((box) => {
      if (box.end <= scene.start || box.start >= scene.end) return false;
      const isWide = box.call.total * scale >= MIN_BOX_WIDTH;
      if ((box.depth + 1) * ROW_HEIGHT > scene.top) this.#paintBox(box, scene);
      return isWide && box.depth + 1 < lastRow;
    });
  }

  /**
   * Where the part of the box that is in view lies on the canvas.
   * @param {Box} box
   * @param {Scene} scene
   */
  place(box, { start, end, top }) {
    const scale = this.width / (end - start);
    const x = Math.max((box.start - start) * scale, 0);
    const width = Math.min((box.end - start) * scale, this.width) - x;
    return { x, y: box.depth * ROW_HEIGHT - top, width };
  }

  /** Clears the canvas, and follows any change of size, pixel density or colour scheme. */
  #prepare() {
    const { style } = this.#canvas;
    [style.width, style.height] = [`${this.width}px`, `${this.height}px`];
    this.#canvas.width = Math.round(this.width * devicePixelRatio);
    this.#canvas.height = Math.round(this.height * devicePixelRatio);
    this.#context.scale(devicePixelRatio, devicePixelRatio);
    this.#context.textBaseline = "middle";
    const page = getComputedStyle(this.#canvas);
    const font = `${FONT_SIZE}px ${page.getPropertyValue("--code")}`;
    this.#context.font = font;
    this.#style = {
      faint: page.getPropertyValue("--faint"),
      page: page.getPropertyValue("--page"),
      font,
      characterWidth: this.#context.measureText("m").width,
    };
  }

  /**
   * @param {Box} box
   * @param {Scene} scene
   */
  #paintBox(box, scene) {
    const { label, isInlined } = box.call;
    const isFaded = scene.matches ? !scene.matches.has(label) : box.depth < scene.focus.depth;
    const { x, y, width } = this.place(box, scene);
    const snap = (/** @type {number} */ at) => Math.round(at * devicePixelRatio) / devicePixelRatio;
    // A box that has room for a gap gets sharp edges; narrower ones blend.
    const left = width >= 3 ? snap(x) : x;
    const drawn = width >= 3 ? snap(x + width) - left - 1 : width;
    const context = this.#context;
    context.fillStyle = this.#palette.fill(label, { isInlined, isBroken: box.isBroken, isFaded });
    if (drawn < 8) {
      context.fillRect(left, y, drawn, ROW_HEIGHT - 1);
      return;
    }
    context.beginPath();
    context.roundRect(left, y, drawn, ROW_HEIGHT - 1, 2.5);
    context.fill();
    if (label.kind === "broken") this.#hatch(left, y, drawn);
    context.fillStyle = isFaded ? this.#style.faint : BOX_INK;
    this.#write(box, left + TEXT_INSET, y + ROW_HEIGHT / 2, drawn - 2 * TEXT_INSET);
  }

  /**
   * Stripes the box that was just filled.
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  #hatch(x, y, width) {
    const context = this.#context;
    context.save();
    context.clip();
    context.beginPath();
    for (let at = x - ROW_HEIGHT; at < x + width; at += HATCH_SPACING) {
      context.moveTo(at, y + ROW_HEIGHT);
      context.lineTo(at + ROW_HEIGHT, y);
    }
    context.strokeStyle = this.#style.page;
    context.globalAlpha = 0.35;
    context.lineWidth = 2;
    context.stroke();
    context.restore();
  }

  /**
   * Both ends of a qualified name matter, so one that is too long loses its middle.
   * @param {Box} box
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  #write({ call }, x, y, width) {
    const room = Math.floor(width / this.#style.characterWidth);
    if (room < 4) return;
    let text = call.label.name;
    if (text.length > room) {
      const tail = room < 7 ? 0 : Math.floor((room - 1) * 0.6);
      text = `${text.slice(0, room - 1 - tail)}…${text.slice(text.length - tail)}`;
    }
    this.#context.font = `${call.isInlined ? "italic " : ""}${this.#style.font}`;
    this.#context.fillText(text, x, y, width);
  }
}
