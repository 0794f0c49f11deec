// Draws boxes on a canvas.

/** @import { Box } from "../model/boxes.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Label } from "../model/profile.js" */
import { clearCanvas } from "./dom.js";
import { abridge } from "../model/names.js";

// In CSS pixels.
export const ROW_HEIGHT = 20;
const TEXT_INSET = 4;
const HATCH_SPACING = 7;
const FONT_SIZE = 11.5;

const BOX_INK = "#211a14"; // boxes are light in both colour schemes

/**
 * @typedef {object} Picture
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

  /** @param {Picture} picture */
  paint(picture) {
    this.#prepare();
    const lastRow = (picture.top + this.height) / ROW_HEIGHT;
    picture.root.walk((box) => {
      if (!this.shows(box, picture)) return false;
      if ((box.depth + 1) * ROW_HEIGHT > picture.top) this.#paintBox(box, picture);
      return box.depth + 1 < lastRow;
    });
  }

  /**
   * Each column of pixels shows the stack at its middle. So however many thin boxes there are, they
   * fill their true share of a row, and a picture costs no more than its size.
   * @param {Box} box
   * @param {{start: number, end: number}} span of the weights in view
   */
  shows(box, { start, end }) {
    const scale = this.width / (end - start);
    const left = Math.max(Math.round((box.start - start) * scale), 0);
    return left < Math.min(Math.round((box.end - start) * scale), this.width);
  }

  /**
   * Where the part of the box that is in view lies on the canvas.
   * @param {Box} box
   * @param {Picture} picture
   */
  place(box, { start, end, top }) {
    const scale = this.width / (end - start);
    const x = Math.max(Math.round((box.start - start) * scale), 0);
    const width = Math.min(Math.round((box.end - start) * scale), this.width) - x;
    return { x, y: box.depth * ROW_HEIGHT - top, width };
  }

  /** Clears the canvas, and follows any change of size, pixel density or colour scheme. */
  #prepare() {
    clearCanvas(this.#canvas, this.width, this.height);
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
   * @param {Picture} picture
   */
  #paintBox(box, picture) {
    const { label, isInlined } = box.call;
    const isFaded = picture.matches ? !picture.matches.has(label) : box.depth < picture.focus.depth;
    const { x: left, y, width } = this.place(box, picture);
    const drawn = width >= 3 ? width - 1 : width; // with a gap, if there is room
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
   * @param {Box} box
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  #write({ call }, x, y, width) {
    const room = Math.floor(width / this.#style.characterWidth);
    if (room < 4) return;
    this.#context.font = `${call.isInlined ? "italic " : ""}${this.#style.font}`;
    const { name, title } = call.label;
    this.#context.fillText(title.length <= room ? title : abridge(name, room), x, y, width);
  }
}
