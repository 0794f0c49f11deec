// What the timeline draws, and what is chosen on it.

import assert from "node:assert/strict";
import { assertNear, on, readJson } from "./cases.js";

const UNITS = { KiB: 2 ** 10, MiB: 2 ** 20, µs: 1e3, ms: 1e6, s: 1e9 };

async function selectedWeight(viewer) {
  const [, number, unit] = /([\d,.]+) ([^ ,]+)/.exec(await viewer.text(".selected"));
  return Number(number.replaceAll(",", "")) * (UNITS[unit] ?? 1);
}

/** Between two shares of the width. */
function area(heights, from, to) {
  const [left, right] = [from * heights.length, to * heights.length];
  const part = (x) => Math.max(Math.min(x + 1, right) - Math.max(x, left), 0);
  return heights.reduce((sum, height, x) => sum + height * part(x), 0);
}

/** The stretches that are painted, in hundredths of the width. */
function stretches(heights, least) {
  const isOn = (x) => heights[x] > least;
  const edges = [...heights.keys(), heights.length].filter((x) => isOn(x) !== isOn(x - 1));
  return edges.map((x) => Math.round((100 * x) / heights.length));
}

function measuring() {
  on("every", "gives a range the total of its bars, and that of `report`", async (viewer) => {
    const metrics = await viewer.page.$$eval("[aria-label=metric] *", (all) =>
      all.map(({ value }) => value),
    );
    const reports = readJson("every");
    assert.deepEqual(metrics, Object.keys(reports));
    for (const metric of metrics) {
      for (const [state, from, to, weight, weightUntil] of reports[metric]) {
        await viewer.open(`every#metric=${metric}&window=0-1&range=${from}-${to}&${state}`);
        const [shown, heights] = [
          await selectedWeight(viewer),
          await viewer.heights(".summary canvas"),
        ];
        const drawn = (weightUntil * area(heights, from, to)) / area(heights, 0, to);
        const what = `${metric} from ${from} to ${to} ${state}`;
        assertNear(shown, weight, weight / 200, `the total of ${what}`);
        assertNear(drawn, weight, weight / 30 + 1, `the bars of ${what}`);
      }
    }
  });

  on("summed#range=0.12-0.14", "takes a sum to have grown evenly", async (viewer) => {
    assert.equal(await viewer.text(".selected"), "Selected: about 0.98 KiB, 4.0% of all");
    assert.deepEqual(stretches(await viewer.heights(".summary canvas"), 10), [0, 40, 90, 100]);
  });
}

function drawing() {
  on("processes", "draws a bar for each process, in the first free lane", async (viewer) => {
    const lane = async (n) =>
      stretches(await viewer.heights(".processes canvas", 15 * n, 15 * n + 1), 0.5);
    assert.equal(await viewer.text(".processes"), "4 processes");
    assert.deepEqual(
      [await lane(0), await lane(1), await lane(2)],
      [
        [0, 100],
        [10, 40, 70, 90],
        [20, 60],
      ],
    );
    const { x, y, width } = await viewer.boxOf(".processes canvas");
    await viewer.page.mouse.move(x + 0.8 * width, y + 20);
    assert.equal(
      await viewer.page.getAttribute(".processes canvas", "title"),
      "ld -o x\nprocess 13, lasted 200 ms, 1.00 MiB, status 1",
    );
    await viewer.open("processes#window=0.3-0.8");
    assert.deepEqual(await lane(1), [0, 20, 80, 100]);
  });

  on("slow#metric=slow-time", "draws slow calls when they ran", async (viewer) => {
    const track = async (n) =>
      stretches(await viewer.heights(`.timeline .row:nth-child(${n}) canvas`), 17);
    assert.deepEqual(
      [await track(1), await track(2)],
      [
        [10, 30, 60, 90],
        [40, 50],
      ],
    );
    await viewer.open("slow#metric=slow-time&view=functions&range=0.65-1");
    const rows = await viewer.rows("Functions");
    assert.match(rows[0], /^150 ms 60\.0% 250 ms 100% handle/);
    assert.match(rows[1], /^100 ms 40\.0% 100 ms 40\.0% reload/);
    await viewer.search("reload");
    const [caller, callee] = await Promise.all(
      [0.65, 0.75].map((at) => viewer.pixel(".summary canvas", 20, at)),
    );
    assert.ok(callee[0] - callee[2] > 100 && caller[0] - caller[2] < 30 && caller[3] === 255);
  });

  on("processes", "draws the sums of the processes' memory to scale", async (viewer) => {
    const mebibytes = async (shares, full) => {
      const heights = await viewer.heights(".memory canvas");
      const at = (share) => heights[Math.round(share * heights.length)];
      return shares.map((share) => Math.round(((at(share) - 1) * full) / 43));
    };
    assert.deepEqual(await mebibytes([0.15, 0.3, 0.5], 10), [2, 6, 4]);
    // The line of the resident size, at 10 MiB and then at 5.
    assert.deepEqual(stretches(await viewer.heights(".memory canvas", 0, 2), 0.7), [20, 40]);
    assert.ok((await viewer.heights(".memory canvas", 21, 24))[500] > 0.9);
    await viewer.open("processes#process=12&window=0-0.5&range=0-0.3");
    assert.deepEqual(await mebibytes([0.5, 0.9], 5), [4, 4]);
    assert.match(await viewer.text(".memory"), /heap: 4.00 MiB at the range's end/);
  });
}

function choosing() {
  on(
    "server#process=10&window=0-1&range=0.8-1",
    "shows and moves a range's ends",
    async (viewer) => {
      assert.equal(await viewer.text(".bounds"), "0.800 s – 1.000 s");
      await viewer.drag(1, 0.9);
      assert.match(await viewer.text(".bounds"), /^0\.800\d? s – 0\.(89|90)\d+ s$/);
      await viewer.drag(0.85, 0, ".ruler");
      assert.match(await viewer.text(".bounds"), /^0\.000\d? s – 0\.(09|10)\d+ s$/);
    },
  );

  on("server#process=10&range=0.3-0.7", "chooses several threads by name", async (viewer) => {
    const choice = () => viewer.text("[aria-label=thread] :checked");
    await viewer.clickOn(".timeline .row:nth-child(3) canvas", { modifiers: ["Control"] });
    assert.equal(await viewer.text(".bounds"), "0.300 s – 0.700 s");
    assert.match(await choice(), /^worker 12/);
    await viewer.press("Shift+ArrowUp", "Shift+ArrowUp");
    assert.equal(await viewer.text(".summary"), "3 of 3 threads");
    await viewer.press("Shift+ArrowDown", "Space");
    assert.equal(await choice(), "server 10, worker 12");
  });

  on("server#thread=12&metric=alloc-bytes", "names a thread that has nothing", async (viewer) => {
    assert.equal(await viewer.text(".summary"), "worker");
    assert.match(await viewer.text("main"), /^No alloc-bytes seen in worker 12\./);
  });

  on("no_leaks#metric=alloc-bytes", "shows a total of zero calmly", async (viewer) => {
    const before = await viewer.boxOf("main");
    await viewer.choose("metric", "leaks");
    assert.match(await viewer.text("main"), /^No leaks seen\..*unsampled blocks.*--heap=exact/);
    assert.equal(await viewer.text(".verdict"), "Nothing seen");
    assert.equal(await viewer.page.locator(".warning").count(), 0);
    assert.equal((await viewer.boxOf("main")).top, before.top);
  });

  on("freed#range=0-0.5", "shows what was live although nothing leaked", async (viewer) => {
    assert.match(await viewer.hover(2, 0.5), /^spike Total 100% · 3.00 MiB/);
    assert.equal(await viewer.text(".selected"), "Selected: 3.00 MiB");
  });
}

export function timelineCases() {
  measuring();
  drawing();
  choosing();
}
