// Opens an exported page in Chromium, and uses it as a person does: with the pointer, the keyboard
// and the eyes.

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const ROW_HEIGHT = 20;

export function launch() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu", "--disable-quic"],
  });
}

export class Viewer {
  /** Errors, policy violations, dialogs and requests: a sound page has none. */
  #faults = [];

  static async open(browser, path, options = {}) {
    const viewer = new Viewer();
    const url = pathToFileURL(path).href;
    const viewport = { width: 1280, height: 720 };
    const page = await browser.newPage({ viewport, reducedMotion: "reduce", ...options });
    page.on("pageerror", (error) => viewer.#faults.push(error.message));
    page.on("console", (message) => viewer.#faults.push(message.text()));
    page.on("dialog", (dialog) => viewer.#faults.push(dialog.message()));
    page.on("request", (request) => request.url() === url || viewer.#faults.push(request.url()));
    viewer.page = page;
    await page.goto(url);
    await viewer.settle();
    return viewer;
  }

  async close() {
    await this.page.close();
    assert.deepEqual(this.#faults, []);
  }

  /** Waits until what has happened so far is painted: a resize or a scroll takes two frames. */
  async settle() {
    await this.page.evaluate(async () => {
      for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
    });
  }

  async text(selector) {
    return (await this.page.innerText(selector)).replace(/\s+/g, " ");
  }

  /** The tooltip's text, or "". */
  async tooltip() {
    return (await this.page.isVisible(".tooltip")) ? this.text(".tooltip") : "";
  }

  /** Points at a row of the canvas, a share of the way across, and returns the tooltip. */
  async hover(row, share) {
    const { x, y, width } = await this.page.locator("canvas").boundingBox();
    await this.page.mouse.move(x + width * share, y + (row + 0.5) * ROW_HEIGHT);
    return this.tooltip();
  }

  async nameAt(row, share) {
    return (await this.hover(row, share)) && this.text(".tooltip strong");
  }

  async click(row, share) {
    await this.hover(row, share);
    await this.page.mouse.down();
    await this.page.mouse.up();
    await this.settle();
  }

  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await this.settle();
    }
  }

  async search(query) {
    await this.page.getByRole("searchbox").fill(query);
    await this.settle();
    return this.text(".matched");
  }

  /** Red, green, blue and alpha, above the row's text. */
  colorAt(row, share) {
    return this.page.evaluate(
      ([y, across]) => {
        const canvas = document.querySelector("canvas");
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(canvas, -Math.round(canvas.width * across), -y * devicePixelRatio);
        return [...copy.getImageData(0, 0, 1, 1).data];
      },
      [row * ROW_HEIGHT + 3, share],
    );
  }
}
