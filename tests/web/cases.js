// What the files of cases share: one tab, in whichever browser was started.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, it } from "node:test";

/** Has `browser` and `tab` once the tests run. */
export const session = {};

export function useBrowser(launch, makeViewer) {
  before(async () => {
    session.browser = await launch();
    session.tab = await makeViewer(session.browser);
  });
  after(() => session.browser.close());
}

/** A test of one page, from one state. */
export function on(address, behaviour, use) {
  it(behaviour, async () => {
    await session.tab.open(address);
    await use(session.tab);
    assert.deepEqual(session.tab.takeFaults(), []);
  });
}

export function readJson(name) {
  return JSON.parse(readFileSync(`${name}.json`, "utf8"));
}

export function assertNear(actual, expected, tolerance, what) {
  assert.ok(Math.abs(actual - expected) <= tolerance, `${what}: ${actual}, not ${expected}`);
}
