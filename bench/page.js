// Uses a page in Chromium, without a GPU, and prints as JSON how many seconds each step took.
// usage: node page.js PAGE

import { pathToFileURL } from "node:url";
import { launch } from "../tests/web/browser.js";

const ROUNDS = 3;

/** Runs in the page. Returns the milliseconds from the start of loading, and those of later steps. */
async function use() {
  const frame = () =>
    new Promise((resolve) => requestAnimationFrame(() => resolve(performance.now())));
  const painted = () => frame().then(frame);
  const open = await painted();

  const canvas = document.querySelector("main canvas");
  const { left, top, width } = canvas.getBoundingClientRect();
  const frames = [];
  for (const [row, share] of [
    [20, 0.3],
    [0, 0.5],
    [22, 0.6],
    [23, 0.5],
    [0, 0.5],
  ]) {
    const place = { clientX: left + width * share, clientY: top + row * 20 + 10, detail: 1 };
    const start = await painted();
    canvas.dispatchEvent(new MouseEvent("click", place));
    for (let last = start, now; last < start + 160; last = now)
      frames.push((now = await frame()) - last);
  }

  const times = { open, frame: frames.sort((a, b) => a - b)[frames.length >> 1] };
  const steps = {
    invert: "view=inverted",
    functions: "view=functions",
    callers: "view=callers",
    range: "range=10-70",
  };
  for (const [name, state] of Object.entries(steps)) {
    const start = await painted();
    const changed = new Promise((resolve) => addEventListener("hashchange", resolve));
    location.hash = state;
    await changed;
    times[name] = (await painted()) - start;
  }
  return times;
}

const browser = await launch();
const rounds = [];
for (let i = 0; i < ROUNDS; i++) {
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
  await page.goto(pathToFileURL(process.argv[2]).href);
  rounds.push(await page.evaluate(use));
  await page.close();
}
await browser.close();
const median = (name) => rounds.map((times) => times[name]).sort((a, b) => a - b)[ROUNDS >> 1];
const medians = Object.keys(rounds[0]).map((name) => [name, median(name) / 1000]);
console.log(JSON.stringify(Object.fromEntries(medians)));
