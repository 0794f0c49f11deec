// Opens an exported page in a browser, and uses it as a person does: with the pointer, the keyboard
// and the eyes. Playwright drives Chromium and Puppeteer drives Firefox, so Viewer keeps to the calls
// that both have, but for those that say otherwise.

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

  /** In Chromium. One tab serves for many pages, since each new one costs a process. */
  static async create(browser, options = {}) {
    const viewport = { width: 1280, height: 720 };
    return new Viewer(await browser.newPage({ viewport, reducedMotion: "reduce", ...options }));
  }

  constructor(page) {
    const note = (fault) => this.#faults.push(fault);
    page.on("pageerror", (error) => note(error.stack));
    page.on("console", (message) => note(message.text()));
    page.on("dialog", (dialog) => note(dialog.message()));
    const isOwn = (url) => url.split("#")[0] === this.#url || url.startsWith("data:image/svg");
    page.on("request", (request) => isOwn(request.url()) || note(request.url()));
    this.page = page;
  }

  /** Such as "plain#view=trust". A page that is open already is not loaded again. */
  async open(address) {
    const [name, state = ""] = address.split("#");
    this.#url = pathToFileURL(`${name}.html`).href;
    await this.page.mouse.move(0, 0);
    await this.page.goto(`${this.#url}#${state}`);
    // The page remembers how far an earlier test scrolled at this address.
    if (!state) await this.page.evaluate(() => document.querySelector(".scroller")?.scrollTo(0, 0));
    await this.settle();
  }

  /** Takes steps through the history; -1 is Back. */
  async travel(steps) {
    await this.page.evaluate((count) => {
      history.go(count);
      return new Promise((resolve) => addEventListener("popstate", () => resolve()));
    }, steps);
    await this.settle();
  }

  boxOf(selector) {
    return this.page.$eval(selector, (found) => found.getBoundingClientRect().toJSON());
  }

  /** Scrolls to a place if one is given, and tells how far it is scrolled. */
  async scroll(selector, top) {
    const scroll = (found, wanted) => (found.scrollTop = wanted ?? found.scrollTop);
    await this.page.$eval(selector, scroll, top);
    await this.settle();
    return this.page.$eval(selector, ({ scrollTop }) => scrollTop);
  }

  /** Copies, and pastes into a field that it adds for the purpose. */
  async copy() {
    await this.press("Control+c");
    await this.page.evaluate(() => {
      const [before, field] = [document.activeElement, document.createElement("textarea")];
      field.style.position = "fixed";
      document.body.appendChild(field).focus();
      window.takeField = () => (field.remove(), before.focus(), field.value);
    });
    await this.press("Control+v");
    return this.page.evaluate(() => window.takeField());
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
    return this.page.$$eval(`[role=grid][aria-label="${name}"] .rows .row${which}`, (rows) =>
      rows.map(({ innerText }) => innerText.replace(/\s+/g, " ").trim()),
    );
  }

  async currentRow(name) {
    return (await this.rows(name, "[aria-selected=true]")).join();
  }

  async clickOn(selector, options) {
    await this.page.click(selector, options);
    await this.settle();
  }

  /** Only in Chromium. */
  async choose(menu, value) {
    await this.page.getByRole("combobox", { name: menu }).selectOption(value);
    await this.settle();
  }

  /** Drags along the timeline or something else, between two shares of its width. */
  async drag(from, to, selector = ".summary canvas") {
    const { x, y, width } = await this.boxOf(selector);
    await this.page.mouse.move(x + width * from, y + 5);
    await this.page.mouse.down();
    await this.page.mouse.move(x + width * to, y + 5, { steps: 2 });
    await this.page.mouse.up();
    await this.settle();
  }

  /** Points at the middle of something. */
  async pointAt(selector) {
    const { x, y, width, height } = await this.boxOf(selector);
    await this.page.mouse.move(x + width / 2, y + height / 2);
  }

  /** Waits until what has happened so far is painted. */
  async settle() {
    await this.page.evaluate(async () => {
      for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
    });
  }

  /** "" if it is hidden. */
  text(selector) {
    return this.page.$eval(selector, (found) =>
      found.hidden ? "" : found.innerText.replace(/\s+/g, " "),
    );
  }

  tooltip() {
    return this.text(".tooltip");
  }

  /** Points at a row of the canvas, a share of the way across, and returns the tooltip. */
  async hover(row, share) {
    const { x, y, width } = await this.boxOf("main canvas");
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

  /** Such as "Enter" or "Shift+ArrowDown". */
  async press(...keys) {
    const { keyboard } = this.page;
    for (const key of keys) {
      const [, modifier, last] = /^(?:(\w+)\+)?(.+)$/.exec(key);
      if (modifier) await keyboard.down(modifier);
      await keyboard.press(last);
      if (modifier) await keyboard.up(modifier);
      await this.settle();
    }
  }

  async search(query) {
    await this.page.$eval("input", (field) => (field.focus(), field.select()));
    await this.page.evaluate((text) => document.execCommand("insertText", false, text), query);
    await this.settle();
    return this.text(".matched");
  }

  /** By column of pixels: how much of its height is painted. */
  heights(selector, top = 0, bottom = 1e6) {
    return this.page.$eval(
      selector,
      (canvas, [first, end]) => {
        const { width, height } = canvas;
        const copy = new OffscreenCanvas(width, height).getContext("2d");
        copy.drawImage(canvas, 0, 0);
        const { data } = copy.getImageData(0, first, width, Math.min(end, height) - first);
        const sums = Array(width).fill(0);
        for (let i = 0; i < data.length / 4; i++) sums[i % width] += data[4 * i + 3] / 255;
        return sums;
      },
      [top, bottom],
    );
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
