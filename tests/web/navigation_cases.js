// Finding a function, keeping one's place, and following links.

import assert from "node:assert/strict";
import { on, readJson } from "./cases.js";

function finding() {
  on("busy", "goes to the best match, and on to the next", async (viewer) => {
    await viewer.search("main");
    await viewer.press("Enter");
    assert.match(await viewer.tooltip(), /^main /);
    await viewer.press("n");
    assert.match(await viewer.tooltip(), /^__libc_start_main /);
    await viewer.press("n");
    assert.match(await viewer.tooltip(), /^main /);
    await viewer.press("4", "/", "Enter", "n");
    assert.match(await viewer.currentRow("Functions"), /__libc_start_main/);
    await viewer.press("p");
    assert.match(await viewer.currentRow("Functions"), / main/);
  });

  on("plain", "searches binaries", async (viewer) => {
    assert.equal(await viewer.search("libc"), "1 match, in 40.0%");
    assert.equal(await viewer.search("/KERNEL/i"), "1 match, in 30.0%");
    assert.equal(await viewer.search("pr"), "1 match, in 30.0%", "print, and not all of prog");
  });

  on("busy", "opens the box that was double-clicked", async (viewer) => {
    await viewer.scroll(".scroller", 600);
    const name = await viewer.nameAt(4, 0.72);
    await viewer.click(4, 0.72);
    await viewer.scroll(".scroller", 0);
    await viewer.page.mouse.down({ clickCount: 2 });
    await viewer.page.mouse.up({ clickCount: 2 });
    assert.equal(await viewer.text(".subject h2"), name);
  });

  on("plain#view=functions&function=print", "takes the row under the pointer", async (viewer) => {
    for (const [key, list] of [
      ["4", "Functions"],
      ["3", "Call tree"],
      ["8", "Lines"],
    ]) {
      await viewer.press(key, "ArrowDown");
      await viewer.page.hover(`[aria-label="${list}"] .row:has-text("round")`);
      await viewer.press("c");
      assert.equal(await viewer.text(".subject h2"), "round");
    }
  });

  on("plain", "keeps the keyboard's tooltip off the callees", async (viewer) => {
    await viewer.press("ArrowDown", "ArrowDown");
    const [tooltip, box] = [await viewer.boxOf(".tooltip"), await viewer.boxOf(".outline")];
    assert.ok(tooltip.height > 0 && tooltip.bottom <= box.top);
  });
}

function keepingPlace() {
  on(
    "plain#view=callers&function=parse&search=ma&thread=10",
    "undoes a zoom in Callers",
    async (viewer) => {
      const address = () =>
        viewer.page.evaluate(() => [...new URLSearchParams(location.hash.slice(1)).keys()].sort());
      const before = await address();
      await viewer.click(1, 0.5);
      assert.ok((await address()).includes("callersZoom"));
      await viewer.press("Escape");
      assert.deepEqual(await address(), before);
    },
  );

  on("plain", "has one place in the flame graph and the call tree", async (viewer) => {
    await viewer.click(2, 0.7);
    await viewer.press("6", "2", "3");
    assert.match(await viewer.currentRow("Call tree"), / print /);
    await viewer.press("ArrowUp", "1");
    assert.equal(await viewer.nameAt(3, 0.99), "malloc");
  });

  on("busy#view=tree", "changes the theme without a step or a scroll", async (viewer) => {
    const theme = () => viewer.page.getAttribute("html", "data-theme");
    await viewer.press("ArrowDown", "4");
    await viewer.scroll("main .list", 440);
    const before = await theme();
    await viewer.press("d");
    assert.equal(await viewer.scroll("main .list"), 440);
    await viewer.travel(-1);
    await viewer.scroll("main .list", 440);
    assert.notEqual(await theme(), before);
    await viewer.press("d");
    assert.equal(await viewer.scroll("main [aria-label='Call tree']"), 440);
  });

  on("busy#view=tree&search=fork", "indents callers and callees at any depth", async (viewer) => {
    await viewer.press("/", "Enter", "ArrowRight");
    await viewer.scroll("main .list", 55 * 22);
    const left = async (name) => (await viewer.boxOf(`.name[title=${name}]`)).left;
    assert.ok((await left("walk58")) + 3 < (await left("walk59")));
    assert.ok((await left("walk59")) + 3 < (await left("fork_a")));
    assert.equal(await left("fork_a"), await left("fork_b"));
  });
}

function linking() {
  on("plain", "follows a zoom from another run", async (viewer) => {
    await viewer.click(2, 0.7);
    const state = new URL(viewer.page.url()).hash;
    await viewer.open(`rerun${state}`);
    assert.deepEqual(
      [await viewer.nameAt(2, 0.01), await viewer.nameAt(2, 0.99)],
      ["print", "print"],
    );
    assert.equal(await viewer.text(".notice"), "");
    await viewer.open(`rerun${state}&without=print`);
    assert.match(await viewer.text(".notice"), /zoomed into is not in these stacks/);
    await viewer.open("rerun#view=callers&function=print&binary=/bin/prog");
    assert.equal(await viewer.text(".subject h2"), "print");
  });

  on("plain#view=source&function=gone", "names what a link has and it lacks", async (viewer) => {
    assert.match(await viewer.text("main"), /^This profile has no function gone\./);
    await viewer.open("plain#view=functions&function=gone&metric=wall&without=lost");
    assert.match(
      await viewer.text(".notice"),
      /no metric wall\..* function lost\..* function gone/,
    );
    assert.equal(await viewer.currentRow("Functions"), "");
  });

  on(
    "plain#view=trust&only=libc.so.6&range=0-0.002",
    "links from Trust under a filter",
    async (viewer) => {
      assert.match(
        await viewer.text(".tiles"),
        /80\.0% of the stacks are whole 800 of 1,000 samples/,
      );
      await viewer.clickOn("td button");
      assert.deepEqual(await viewer.rows("Callees"), ["200 20.0% round prog"]);
    },
  );
}

function readingCode() {
  on("plain#view=source&function=sys_write", "shows who called the kernel", async (viewer) => {
    assert.match(await viewer.text(".remark"), /^This is in the kernel.* Below is pad, .* 100% of/);
  });

  on("napping#view=source&search=[sleeping", "shows the code that waited", async (viewer) => {
    await viewer.press("/", "Enter");
    assert.match(await viewer.text(".remark"), /^This is a state .* Below is main/);
    assert.match(await viewer.currentRow("Source"), /pause_for\(/);
  });

  on("napping#view=source&function=main", "follows a call through the PLT", async (viewer) => {
    const follow = (name) =>
      viewer.clickOn(`.assembly .row:has(.callee:text("${name}@plt"))`, { clickCount: 2 });
    await viewer.scroll(".assembly .list", 0);
    await follow("never_sampled");
    assert.match(await viewer.text(".notice"), /never_sampled@plt is in none of the selected/);
    await follow("pause_for");
    assert.equal(await viewer.text(".subject h2"), "chosen_pause");
  });
}

function filtering() {
  on("filtered#view=functions", "filters as `report` does", async (viewer) => {
    for (const [state, list, expected] of readJson("filtered")) {
      await viewer.open(`filtered#${state}`);
      const rows = await viewer.page.$$eval(`[aria-label=${list}] .rows .row`, (all) =>
        all.map((row) => {
          const [self, total] = [...row.querySelectorAll(".cost .faint")].map(
            (cell) => +cell.textContent,
          );
          const names = [...row.querySelectorAll("[title]")];
          const name =
            total === undefined ? `${names[1].title} (${names[0].textContent})` : names[0].title;
          return [name.replace(/^\/.*\//, ""), total === undefined ? [self] : [self, total]];
        }),
      );
      assert.deepEqual(Object.fromEntries(rows), expected, state);
    }
  });

  on("plain", "keeps one function's callees", async (viewer) => {
    await viewer.hover(2, 0.2);
    await viewer.press("r");
    assert.equal(await viewer.nameAt(1, 0.99), "parse");
    await viewer.clickOn("text=From parse down");
    assert.equal(await viewer.nameAt(1, 0.5), "main");
  });

  on("plain#callees=pad&inlines=folded", "keeps a folded function's callees", async (viewer) => {
    assert.equal(await viewer.nameAt(1, 0.99), "pad");
    assert.equal(await viewer.nameAt(2, 0.99), "sys_write");
  });
}

function fitting() {
  on("source#view=source&function=main", "leaves room for names when narrow", async (viewer) => {
    await viewer.page.setViewportSize({ width: 640, height: 720 });
    await viewer.settle();
    const instruction = await viewer.boxOf(".assembly .rows .row:not(.divider) > :last-child");
    await viewer.press("5");
    const name = await viewer.boxOf("main .rows .row > :has(.name)");
    await viewer.page.setViewportSize({ width: 1280, height: 720 });
    assert.ok(640 - instruction.left > 300 && name.width > 300);
  });
}

export function navigationCases() {
  finding();
  keepingPlace();
  linking();
  readingCode();
  filtering();
  fitting();
}
