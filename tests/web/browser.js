// Opens an exported page in Chromium, and uses it as a person does: with the pointer, the keyboard
// and the eyes.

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

  #url = "";

  /** One tab serves for many pages, since each new one costs a process. */
  static async create(browser, options = {}) {
    const viewer = new Viewer();
    const viewport = { width: 1280, height: 720 };
    const page = await browser.newPage({ viewport, reducedMotion: "reduce", ...options });
    const note = (fault) => viewer.#faults.push(fault);
    page.on("pageerror", (error) => note(error.stack));
    page.on("console", (message) => note(message.text()));
    page.on("dialog", (dialog) => note(dialog.message()));
    page.on("request", (request) => request.url() === viewer.#url || note(request.url()));
    viewer.page = page;
    return viewer;
  }

  /** Such as "plain#view=trust". A page that is open already is not loaded again. */
  async open(address) {
    const [name, state = ""] = address.split("#");
    this.#url = pathToFileURL(`${name}.html`).href;
    await this.page.mouse.move(0, 0);
    await this.page.goto(`${this.#url}#${state}`);
    await this.settle();
  }

  takeFaults() {
    return this.#faults.splice(0);
  }

  /** Waits until the address has this value. */
  async addressHas(key, expected) {
    const has = ([name, value]) => new URLSearchParams(location.hash.slice(1)).get(name) === value;
    await this.page.waitForFunction(has, [key, expected], { polling: 50 });
  }

  /** The rows of a list that are in view, each as one line. */
  async rows(name, which = "") {
    const rows = this.page.locator(`[role=grid][aria-label="${name}"] .rows .row${which}`);
    return (await rows.allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
  }

  async currentRow(name) {
    return (await this.rows(name, "[aria-selected=true]")).join();
  }

  async clickOn(selector, options) {
    await this.page.click(selector, options);
    await this.settle();
  }

  async choose(menu, value) {
    await this.page.getByRole("combobox", { name: menu }).selectOption(value);
    await this.settle();
  }

  /** Drags along the timeline, between two shares of its width. */
  async drag(from, to) {
    const { x, y, width } = await this.page.locator(".summary canvas").boundingBox();
    await this.page.mouse.move(x + width * from, y + 5);
    await this.page.mouse.down();
    await this.page.mouse.move(x + width * to, y + 5, { steps: 2 });
    await this.page.mouse.up();
    await this.settle();
  }

  /** Waits until what has happened so far is painted. */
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
    const { x, y, width } = await this.page.locator("main canvas").boundingBox();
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
    return this.pixel("main canvas", row * ROW_HEIGHT + 3, share);
  }

  pixel(selector, top, share) {
    return this.page.evaluate(
      ([which, y, across]) => {
        const canvas = document.querySelector(which);
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(canvas, -Math.round(canvas.width * across), -y * devicePixelRatio);
        return [...copy.getImageData(0, 0, 1, 1).data];
      },
      [selector, top, share],
    );
  }
}
