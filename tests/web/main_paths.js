// What must work in every browser.

import assert from "node:assert/strict";
import { on } from "./cases.js";

const LONG_NAME = process.env.LONG_NAME;

function looking() {
  on("busy", "draws, zooms, searches, selects a range, and has every view", async (viewer) => {
    assert.equal((await viewer.colorAt(1, 0.5))[3], 255);
    await viewer.click(3, 0.99);
    assert.equal(await viewer.nameAt(3, 0.01), "walk0");
    assert.equal(await viewer.search("/^WALK59$/i"), "1 match, in 30.0%");
    await viewer.press("Escape");
    await viewer.drag(0.9, 0.6);
    assert.match(await viewer.text(".selected"), /^Selected: \d+ samples/);
    for (const [key, words] of [
      ["3", /Function.* main/],
      ["4", /Total samples.* walk/],
      ["5", /Callers.* main.*Callees.* walk1/i],
      ["6", /^walk0 .*No source/],
      ["7", /of the stacks are whole/],
      ["8", /Binary or file.* prog/],
    ]) {
      await viewer.press(key);
      assert.match(await viewer.text("main"), words);
    }
  });

  on("busy", "returns to the same rows with Back and Forward", async (viewer) => {
    await viewer.scroll(".scroller", 600);
    const name = await viewer.nameAt(5, 0.75);
    await viewer.click(5, 0.75);
    assert.equal(await viewer.nameAt(5, 0.01), name);
    await viewer.scroll(".scroller", 100);
    await viewer.travel(-1);
    assert.equal(await viewer.scroll(".scroller"), 600);
    assert.equal(await viewer.hover(5, 0.01), "");
    await viewer.travel(1);
    assert.equal(await viewer.scroll(".scroller"), 100);
  });
}

function copying() {
  on("busy", "copies the whole name of a box", async (viewer) => {
    await viewer.hover(3, 0.6);
    assert.equal(await viewer.copy(), LONG_NAME);
    await viewer.press("Control+c");
    assert.match(await viewer.text(".notice"), /^Copied std::/);
  });

  on("busy#view=functions&search=/std::|^f1$/", "copies rows and selections", async (viewer) => {
    await viewer.pointAt(".rows .row:nth-child(2) .name");
    assert.equal(await viewer.copy(), "f1");
    await viewer.press("Home");
    assert.equal(await viewer.copy(), LONG_NAME);
    await viewer.press("End");
    await viewer.drag(0.03, 0.5, ".rows .name");
    await viewer.pointAt(".rows .row:nth-child(2) .name");
    assert.equal(await viewer.copy(), LONG_NAME);
    await viewer.page.$eval("main .rows", (rows) => getSelection().selectAllChildren(rows));
    assert.deepEqual((await viewer.copy()).split("\n"), [
      `200 20.0%\t200 20.0%\t${LONG_NAME}\tprog`,
      "5 0.5%\t5 0.5%\tf1\tprog",
    ]);
  });
}

export function mainPaths() {
  looking();
  copying();
}
