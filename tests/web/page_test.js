// page_test.py runs this, in the folder where it has exported the pages.

import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { Viewer, launch } from "./browser.js";

let browser;

/** A test of one page. */
function on(name, behaviour, use, options) {
  it(behaviour, async () => {
    const viewer = await Viewer.open(browser, `${name}.html`, options);
    await use(viewer);
    await viewer.close();
  });
}

function reading() {
  on("plain", "opens with how far it can be trusted", async (viewer) => {
    assert.equal(await viewer.page.title(), "./prog --fast – backstay");
    assert.match(await viewer.text("header"), /1,000 samples.* 80\.0% of the stacks are whole/);
    assert.doesNotMatch(await viewer.text("header"), /sha_block/);
    await viewer.page.click("summary");
    assert.match(await viewer.text("header"), /20\.0% in sha_block \(prog\) Build that code/);
  });

  on("plain", "tells the weight, binary and source of a box", async (viewer) => {
    assert.match(
      await viewer.hover(2, 0.25),
      /^parse Total 50\.0% · 500 samples Own 10\.0% · 100 samples Binary \/bin\/prog Source .*:42$/,
    );
    assert.equal(await viewer.nameAt(3, 0.39), "malloc");
    assert.equal(await viewer.hover(3, 0.41), "");
  });

  on("plain", "tells inlined, kernel and broken frames apart", async (viewer) => {
    assert.match(await viewer.hover(3, 0.7), /^pad Inlined/);
    assert.match(await viewer.hover(4, 0.7), /^sys_write In the kernel/);
    assert.equal(await viewer.nameAt(1, 0.9), "[broken: no unwind information]");
    assert.match(await viewer.hover(3, 0.9), /^round In a broken stack/);
    const [called, inlined] = [await viewer.colorAt(2, 0.7), await viewer.colorAt(3, 0.7)];
    const [kernel, broken] = [await viewer.colorAt(4, 0.7), await viewer.colorAt(2, 0.9)];
    assert.ok(inlined[2] > called[2] + 20, "inlined is paler");
    assert.ok(kernel[2] > kernel[0], "the kernel is blue");
    assert.ok(broken[2] > called[2] + 20 && broken[0] > broken[1], "broken is pink");
  });

  on("calls", "tells a function's calls from those below it", async (viewer) => {
    assert.match(await viewer.text("header"), /100 calls.* Every traced call is counted/);
    assert.match(
      await viewer.hover(1, 0.5),
      /With callees 100% · 100 calls Called 1\.0% · 1 call /,
    );
  });

  on("time", "gives time in a fitting unit", async (viewer) => {
    assert.match(await viewer.hover(1, 0.5), /Total 100% · 2\.00 µs Own 25\.0% · 500 ns/);
  });

  on("hostile", "keeps markup as text", async (viewer) => {
    const markup = process.env.MARKUP;
    assert.equal(await viewer.text("h1"), markup);
    assert.equal(await viewer.nameAt(2, 0.5), markup);
    assert.equal(await viewer.page.locator("img").count(), 0);
  });

  on("empty", "says that there is nothing to show", async (viewer) => {
    assert.equal(await viewer.text("main"), "There are no samples to show.");
  });

  it("is forbidden to run other scripts or to use the network", async () => {
    const { page } = await Viewer.open(browser, "plain.html");
    await assert.rejects(page.addScriptTag({ content: "0" }), /Content Security Policy/);
    await assert.rejects(page.evaluate(() => fetch("data:,")));
    await page.close();
  });
}

function exploring() {
  on("plain", "zooms into a box, and out again", async (viewer) => {
    await viewer.click(2, 0.7);
    assert.equal(await viewer.nameAt(2, 0.05), "print");
    assert.equal(await viewer.nameAt(1, 0.95), "main");
    await viewer.page.getByText("Reset zoom").click();
    await viewer.settle();
    assert.equal(await viewer.nameAt(2, 0.05), "parse");
  });

  on("plain", "searches, counting each stack once", async (viewer) => {
    const [parse, malloc] = [await viewer.colorAt(2, 0.3), await viewer.colorAt(3, 0.3)];
    assert.equal(await viewer.search("MALLOC "), "1 match, in 40.0% of the samples");
    assert.notDeepEqual(await viewer.colorAt(2, 0.3), parse);
    assert.deepEqual(await viewer.colorAt(3, 0.3), malloc);
    assert.equal(await viewer.search("/^ma/"), "2 matches, in 80.0% of the samples");
    assert.equal(await viewer.search("("), "No match");
    assert.equal(await viewer.search("/(/"), "Not a valid regular expression");
  });

  on("plain", "inverts", async (viewer) => {
    await viewer.page.getByText("Inverted").click();
    await viewer.settle();
    assert.match(await viewer.hover(1, 0.1), /^malloc Total 40\.0%/);
    assert.match(await viewer.hover(2, 0.1), /^parse Total 40\.0%/);
    assert.match(await viewer.hover(1, 0.95), /^parse Total 10\.0%/);
    assert.equal(await viewer.nameAt(3, 0.8), "[broken: no unwind information]");
  });

  on("plain", "follows the keyboard", async (viewer) => {
    await viewer.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight");
    assert.match(await viewer.tooltip(), /^print /);
    await viewer.press("Enter");
    assert.equal(await viewer.nameAt(2, 0.05), "print");
    await viewer.press("Escape", "/", "i");
    assert.equal(await viewer.page.getByRole("searchbox").inputValue(), "i");
    assert.equal(await viewer.nameAt(2, 0.05), "parse");
    await viewer.press("Escape", "i");
    assert.equal(await viewer.text(".matched"), "");
    assert.equal(await viewer.nameAt(1, 0.1), "malloc");
  });

  on("deep", "reaches the end of the deepest stack", async (viewer) => {
    await viewer.search("leaf");
    await viewer.press("Enter");
    assert.match(await viewer.tooltip(), /^leaf Total 100%/);
    assert.equal((await viewer.colorAt(1, 0.5))[3], 255);
    await viewer.press("i");
    assert.equal(await viewer.nameAt(1, 0.5), "leaf");
  });
}

function fitting() {
  const screen = { colorScheme: "light", deviceScaleFactor: 2 };
  const follows = async (viewer) => {
    const light = await viewer.colorAt(1, 0.5);
    await viewer.page.setViewportSize({ width: 500, height: 400 });
    await viewer.page.emulateMedia({ colorScheme: "dark" });
    await viewer.settle();
    const canvas = viewer.page.locator("canvas");
    const { width } = await canvas.boundingBox();
    assert.ok(width > 400 && width < 500);
    assert.equal(Number(await canvas.getAttribute("width")), 2 * width);
    assert.equal(await viewer.nameAt(2, 0.7), "print");
    assert.ok((await viewer.colorAt(1, 0.5))[0] < light[0]);
  };
  on("plain", "follows the window's size, density and colour scheme", follows, screen);
}

describe("the page", () => {
  before(async () => (browser = await launch()));
  after(() => browser.close());
  reading();
  exploring();
  fitting();
});
