// page_test.py runs this, in the folder where it has exported the pages.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { abridge } from "../../web/model/names.js";
import { Viewer, launch } from "./browser.js";
import { on, readJson, session, useBrowser } from "./cases.js";
import { mainPaths } from "./main_paths.js";
import { navigationCases } from "./navigation_cases.js";
import { timelineCases } from "./timeline_cases.js";

function reading() {
  on("plain", "opens with how far it can be trusted", async (viewer) => {
    assert.equal(await viewer.page.title(), "./prog --fast – backstay");
    assert.match(await viewer.text("header"), /1,000 samples.* 80\.0% of the stacks are whole/);
    await viewer.clickOn(".verdict");
    const panel = await viewer.text("main");
    assert.match(panel, /broken: no unwind information\. 200 samples 20\.0% sha_block prog/);
    assert.match(panel, /No assembly\. No source text\./);
    await viewer.clickOn("td button");
    assert.match(await viewer.text(".subject"), /^sha_block prog Self 0% .* Total 20\.0%/);
  });

  on("plain", "tells the weight, binary and source of a box", async (viewer) => {
    assert.match(
      await viewer.hover(2, 0.25),
      /^parse Total 50\.0% · 500 samples Self 10\.0% · 100 samples Binary \/bin\/prog Source .*:42$/,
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
}

function exploring() {
  on("plain", "zooms into a box, and out again", async (viewer) => {
    await viewer.click(2, 0.7);
    assert.equal(await viewer.nameAt(2, 0.05), "print");
    assert.equal(await viewer.nameAt(1, 0.95), "main");
    await viewer.click(0, 0.5);
    assert.equal(await viewer.nameAt(2, 0.05), "parse");
  });

  on("plain", "searches, counting each stack once", async (viewer) => {
    const [parse, malloc] = [await viewer.colorAt(2, 0.3), await viewer.colorAt(3, 0.3)];
    assert.equal(await viewer.search("MALLOC "), "1 match, in 40.0%");
    assert.notDeepEqual(await viewer.colorAt(2, 0.3), parse);
    assert.deepEqual(await viewer.colorAt(3, 0.3), malloc);
    assert.equal(await viewer.search("/^ma/"), "2 matches, in 80.0%");
    assert.equal(await viewer.search("("), "No match");
    assert.equal(await viewer.search("/(/"), "Not a valid regular expression");
  });

  on("plain", "inverts", async (viewer) => {
    await viewer.clickOn("text=Inverted");
    assert.match(await viewer.hover(1, 0.1), /^malloc Total 40\.0% .* Self 40\.0%/);
    assert.match(await viewer.hover(2, 0.1), /^parse On this path 40\.0%/);
    assert.match(await viewer.hover(1, 0.95), /^parse Total 50\.0% .* Self 10\.0%/);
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

  on("plain", "lists its keys", async (viewer) => {
    await viewer.press("?");
    assert.match(await viewer.text("dialog"), /Next metric/);
    await viewer.press("4", "Escape");
    assert.equal(await viewer.page.isVisible("dialog"), false);
    assert.equal(await viewer.text("[role=tab][aria-selected=true]"), "Flame graph");
  });

  on("plain", "goes back and forward, and survives a reload", async (viewer) => {
    await viewer.click(2, 0.7);
    await viewer.press("4", "d");
    await viewer.addressHas("theme", "dark");
    await viewer.page.goBack();
    await viewer.page.reload();
    await viewer.settle();
    assert.equal(await viewer.nameAt(2, 0.05), "print");
    await viewer.page.goForward();
    await viewer.settle();
    assert.match(await viewer.currentRow("Functions"), /print/);
    assert.equal(await viewer.page.getAttribute("html", "data-theme"), "dark");
    await viewer.press("d");
  });

  const nonsense = "view=x&metric=x&range=9-1&window=x&zoom=zz..&sort=x&function=x&theme=x";
  on(`plain#${nonsense}`, "ignores an address that makes no sense", async (viewer) => {
    assert.equal(await viewer.nameAt(2, 0.7), "print");
    await viewer.press("4");
    assert.match((await viewer.rows("Functions"))[0], /malloc/);
  });
}

function unfolding() {
  on("plain#view=tree", "opens and closes the call tree", async (viewer) => {
    const names = async () => (await viewer.rows("Call tree")).map((row) => /[a-z_]+/.exec(row)[0]);
    const hot = ["main", "parse", "malloc", "print", "pad", "sys_write", "broken", "sha_block"];
    assert.deepEqual(await names(), [...hot, "round"]);
    await viewer.press("ArrowRight", "ArrowRight");
    assert.equal(await viewer.currentRow("Call tree"), "100 10.0% 500 50.0% parse prog");
    await viewer.press("ArrowLeft", "ArrowLeft", "ArrowLeft");
    await viewer.clickOn(".row:has-text('broken') .handle");
    assert.deepEqual(await names(), ["main", "broken"]);
    await viewer.search("malloc");
    await viewer.press("Enter");
    assert.equal(await viewer.currentRow("Call tree"), "400 40.0% 400 40.0% malloc libc.so.6");
  });
}

function tabulating() {
  on("plain#view=functions", "sorts and filters the functions", async (viewer) => {
    const first = async () => (await viewer.rows("Functions"))[0];
    assert.equal(await first(), "400 40.0% 400 40.0% malloc libc.so.6");
    await viewer.clickOn("text=Total samples");
    assert.equal(await first(), "800 80.0% main prog");
    await viewer.press("ArrowRight");
    assert.match(await first(), /main/);
    await viewer.clickOn("role=columnheader[name=/^Function/]");
    assert.match(await first(), /sys_write/);
    await viewer.search("pa");
    assert.deepEqual(await viewer.rows("Functions"), [
      "100 10.0% 500 50.0% parse prog",
      "300 30.0% pad inlined prog",
    ]);
    await viewer.press("Enter", "Enter");
    assert.match(await viewer.text(".subject"), /^parse /);
  });

  on("plain#view=callers&function=parse", "walks along callers and callees", async (viewer) => {
    assert.deepEqual(await viewer.rows("Callers"), ["500 50.0% main prog"]);
    assert.deepEqual(await viewer.rows("Callees"), ["400 40.0% malloc libc.so.6"]);
    await viewer.press("ArrowRight", "ArrowDown", "Enter");
    assert.deepEqual(await viewer.rows("Callers"), ["400 40.0% parse prog"]);
    await viewer.clickOn("[aria-label=Callers] .row", { clickCount: 2 });
    assert.match(await viewer.text(".subject"), /^parse /);
  });

  on("plain", "gives the costs of lines whose text it lacks", async (viewer) => {
    await viewer.hover(2, 0.25);
    await viewer.press("s");
    assert.deepEqual(await viewer.rows("Source"), ["10.0% 10.0% 7", "10.0% 90.0% 42"]);
    assert.match(await viewer.text(".source"), /^No source: .*parse\.c/);
    assert.match(await viewer.text(".assembly"), /^No assembly: /);
  });

  on("tangled#view=functions&range=0-0.2005", "adds up recursive stacks", async (viewer) => {
    const sums = readJson("tangled");
    const column = async (list, index) => {
      const rows = (await viewer.rows(list)).map((row) => row.replace(" inlined", "").split(" "));
      return Object.fromEntries(rows.map((cells) => [cells.at(-2), Number(cells[index])]));
    };
    assert.deepEqual(await column("Functions", 0), sums.own);
    assert.deepEqual(await column("Functions", 2), sums.total);
    await viewer.open("tangled#view=callers&range=0-0.2005&function=a");
    assert.deepEqual(await column("Callers", 0), sums.callers);
    assert.deepEqual(await column("Callees", 0), sums.callees);
  });

  on("source#view=source&function=main", "shows source beside assembly", async (viewer) => {
    assert.match(await viewer.text("header"), /Embeds source text from 1 file/);
    const line = await viewer.currentRow("Source");
    assert.match(line, / 12 spin\(sink \+ 100000000\);$/);
    assert.ok(Math.abs(parseFloat(line.replace(">", "")) - 100 * readJson("source").spin) < 0.11);
    assert.match(await viewer.currentRow("Assembly"), / 12 [0-9a-f]+ .* spin$/);
    await viewer.press("ArrowRight", "Enter");
    assert.match(await viewer.text(".subject"), /^spin /);
    assert.match(await viewer.text(".source"), /sink \* 3 \+ 1; \/\* <\/script><img src=x/);
    assert.equal(await viewer.page.locator("img").count(), 0);
    await viewer.clickOn(".assembly .row:has(.jump:text('0x')) >> nth=-1", { clickCount: 2 });
    assert.match(await viewer.currentRow("Assembly"), /▸/);
  });
}

function selecting() {
  on("server", "selects a range, which every view follows", async (viewer) => {
    await viewer.drag(0.3, 0.15);
    assert.match(await viewer.text(".selected"), /^Selected: 4[45]\d samples/);
    assert.equal(await viewer.nameAt(1, 0.99), "start");
    assert.match((await viewer.rows("Threads"))[0], /^server 10 0%/);
    await viewer.drag(0.15, 0.1);
    await viewer.press("4");
    const rows = await viewer.rows("Functions");
    assert.deepEqual(
      rows.map((row) => row.split(" ").at(-2)),
      ["read", "write", "load", "start", "main"],
    );
    await viewer.clickOn("text=Zoom in");
    await viewer.drag(0, 0.1);
    assert.match((await viewer.rows("Functions"))[0], /^(59|60|61) 100% .* load/);
    await viewer.open("server#view=source&function=compile&range=0-1");
    assert.equal(await viewer.text("main"), "compile is in none of the selected stacks.");
  });

  on("server#view=functions", "selects a range and a thread by the keyboard", async (viewer) => {
    await viewer.press("4", "t", "ArrowRight");
    assert.match(await viewer.text(".selected"), /^Selected: 375 samples/);
    await viewer.press("ArrowRight", "ArrowRight", "-", "ArrowDown");
    assert.match(await viewer.text("main"), /^Nothing was recorded in this selection/);
    await viewer.press("ArrowDown");
    assert.match((await viewer.rows("Functions"))[0], /^12\d 100% .* read/);
    await viewer.press("Escape", "Escape");
    assert.equal(await viewer.text(".selected"), "");
  });

  on("server#view=functions", "chooses processes, threads and metrics", async (viewer) => {
    const first = async () => (await viewer.rows("Functions"))[0];
    assert.equal(await viewer.text(".summary"), "All 2,003 threads");
    assert.ok((await viewer.rows("Threads")).length < 10);
    await viewer.choose("process", "cc");
    assert.match(await first(), /^2,000 100% .* compile/);
    await viewer.choose("process", "10");
    await viewer.choose("thread", "worker");
    assert.match(await first(), /^400 66\.7% .* read/);
    await viewer.clickOn(".caption:has-text('12')");
    assert.match(await first(), /^200 100% .* write/);
    await viewer.clickOn(".caption:has-text('server')", { modifiers: ["Control"] });
    assert.match(await first(), /^400 66\.7% .* load/);
    await viewer.choose("metric", "alloc-bytes");
    assert.match(await first(), /^3\.00 MiB 100% .* grow/);
  });

  on("server#process=10", "draws when a thread ran, and when a match did", async (viewer) => {
    const track = (share) => viewer.pixel(".timeline .row canvas", 10, share);
    assert.deepEqual([(await track(0.1))[3], (await track(0.2))[3]], [255, 0]);
    await viewer.search("load");
    const [match, other] = await Promise.all(
      [0.1, 0.2].map((at) => viewer.pixel(".summary canvas", 20, at)),
    );
    assert.ok(match[0] - match[2] > 100 && other[0] - other[2] < 30 && other[3] === 255);
  });
}

function waiting() {
  on("waiting#range=0.5-0.7", "spreads wall time over its span, and cuts it", async (viewer) => {
    assert.match(await viewer.hover(2, 0.25), /^\[sleeping\] Total 50\.0% · 100 ms/);
    const [asleep, running] = await Promise.all(
      [0.3, 0.8].map((at) => viewer.pixel(".summary canvas", 3, at)),
    );
    assert.ok(asleep[3] === 255 && Math.abs(asleep[0] - asleep[2]) < 20, "sleep is grey");
    assert.ok(running[0] - running[2] > 50);
  });

  on("growing", "draws the heap, and shows what was live at a moment", async (viewer) => {
    assert.match(await viewer.text(".memory"), /heap: up to 4.00 MiB Resident: up to 5.00 MiB/);
    const curve = [0.25, 0.5, 0.8].map((at) => viewer.pixel(".memory canvas", 20, at));
    const opacities = (await Promise.all(curve)).map((pixel) => pixel[3]);
    assert.deepEqual(opacities, [0, 255, 0]);
    assert.match(await viewer.hover(2, 0.5), /^leak Total 100(\.0)?% · 1.00 MiB/);
    await viewer.clickOn(".memory canvas");
    assert.match(await viewer.hover(2, 0.5), /^spike Total 75\.0% · 3.00 MiB/);
  });
}

function otherProfiles() {
  on("traced", "shows a trace's calls and time, and its threads", async (viewer) => {
    assert.match(await viewer.text("header"), /200 calls.* Every traced call is counted/);
    assert.match(
      await viewer.hover(1, 0.2),
      /With callees 50\.0% · 100 calls Called 0\.5% · 1 call /,
    );
    assert.equal((await viewer.rows("Threads"))[1], "worker 11 50.0% 100 calls");
    await viewer.press("s");
    assert.deepEqual(await viewer.rows("Source"), ["99 99.0% 5"]);
    await viewer.press("5");
    assert.deepEqual(await viewer.rows("Callees"), ["99 49.5% parse prog"]);
    await viewer.press("4", "m");
    const parse = "1.50 µs 37.5% 1.50 µs 37.5% 99 49.5% 15.2 ns parse prog";
    assert.equal((await viewer.rows("Functions"))[1], parse);
  });

  on("time", "opens with the metric and the threads that were asked for", async (viewer) => {
    assert.equal(await viewer.nameAt(2, 0.7), "[thread 11: worker]");
    assert.match(await viewer.hover(3, 0.2), /Total 50\.0% · 2\.00 µs Self 12\.5% · 500 ns/);
  });

  on("timeless#range=1-2", "needs no times, threads or binaries", async (viewer) => {
    assert.equal(await viewer.page.locator(".timeline:visible, select:visible").count(), 0);
    assert.match(
      await viewer.hover(2, 0.5),
      /^parse Total 100% · 7 samples Self 100% · 7 samples$/,
    );
    await viewer.press("4");
    assert.deepEqual(await viewer.rows("Functions"), ["7 100% 7 100% parse", "7 100% main"]);
    await viewer.press("6");
    assert.match(await viewer.text("main"), /No source: /);
  });

  on("timeless#view=trust", "does not call imported stacks whole", async (viewer) => {
    assert.match(await viewer.text(".tiles"), /100%.*of the stacks are not marked as broken/);
  });

  on("lengthy#view=trust&range=10-110", "rounds the times of a long run", async (viewer) => {
    assert.match(await viewer.text("main"), /times of samples are rounded down to 10\.0 ms/);
    assert.equal(await viewer.text(".selected"), "Selected: 1,000,000 samples, 47.6% of all");
  });
}

function extremeProfiles() {
  on("hostile", "keeps markup as text", async (viewer) => {
    const markup = process.env.MARKUP;
    assert.equal(await viewer.text("h1"), markup);
    assert.equal(await viewer.nameAt(2, 0.5), markup);
    assert.ok((await viewer.rows("Threads"))[0].startsWith(markup));
    await viewer.click(2, 0.5);
    for (const key of ["3", "4", "5", "6", "7"]) {
      await viewer.press(key);
      assert.ok((await viewer.text("main")).includes(markup));
      assert.equal(await viewer.page.locator("img").count(), 0);
    }
  });

  on("empty", "says that there is nothing to show", async (viewer) => {
    assert.match(await viewer.text("main"), /^There are no samples.*Give the program more work/);
    await viewer.press("6", "7");
    assert.match(await viewer.text("main"), /There are no samples/);
  });

  on("deep", "reaches the end of the deepest stack", async (viewer) => {
    await viewer.search("leaf");
    await viewer.press("Enter");
    assert.match(await viewer.tooltip(), /^leaf Total 100%/);
    const [upper, lower] = [await viewer.colorAt(1, 0.5), await viewer.colorAt(1.1, 0.5)];
    assert.equal(Math.max(upper[3], lower[3]), 255, "one of them may lie between two rows");
    await viewer.press("i");
    assert.equal(await viewer.nameAt(1, 0.5), "leaf");
    await viewer.page.goBack();
    await viewer.settle();
    assert.ok(await viewer.page.$eval(".scroller", ({ scrollTop }) => scrollTop > 1e6));
  });
}

function filtering() {
  on("mixed#view=functions", "folds a runtime's frames as reports do", async (viewer) => {
    for (const frames of ["mixed", "all", "builtins", "language"]) {
      const { own, total } = readJson("mixed")[frames];
      const shown = (await viewer.rows("Functions")).map((row) => {
        const words = row.replaceAll(",", "").split(" ");
        return [words.at(-2), words.filter((word) => /^\d+$/.test(word)).map(Number)];
      });
      const sums = Object.keys(total).map((name) => [
        name,
        [own[name], total[name]].filter(Boolean),
      ]);
      assert.deepEqual(Object.fromEntries(shown), Object.fromEntries(sums));
      await viewer.press("f");
    }
    assert.match(await viewer.text(".legend"), /Python \d.*Python runtime \d/);
  });

  on("plain", "leaves out a function, keeps one binary, and folds inlines", async (viewer) => {
    await viewer.hover(3, 0.2);
    await viewer.press("x");
    assert.match(await viewer.text(".selected"), /600 samples, 60\.0% of all/);
    await viewer.clickOn("text=Without malloc");
    await viewer.hover(3, 0.3);
    await viewer.press("b");
    assert.match(await viewer.text(".selected"), /400 samples/);
    await viewer.press("Escape", "l");
    assert.equal(await viewer.nameAt(3, 0.7), "sys_write");
  });

  on("plain#view=totals", "adds up by binary and by line", async (viewer) => {
    assert.deepEqual(await viewer.rows("Binaries"), [
      "400 40.0% 400 40.0% libc.so.6",
      "300 30.0% 1,000 100% prog",
      "300 30.0% 300 30.0% [kernel]",
    ]);
    assert.ok((await viewer.rows("Lines")).includes("50 5.0% parse.c:42 parse"));
  });

  on("waiting", "hides idle time", async (viewer) => {
    await viewer.press("w");
    assert.match(await viewer.text(".selected"), /400 ms, 40\.0% of all/);
  });
}

function fitting() {
  it("shortens a name by what says least", () => {
    for (const [name, abridged] of [
      ["std::map<std::pair<int, int>, int>::find", "std::map<std::pai…>::find"],
      ["std::map<std::pair<int, int>, int>::find", "…map<…>::find"],
      ["operator<< <char, std::char_traits<char> >", "operator<< <char, std::…>"],
      ["<Vec<Option<u128>> as Drop>::drop", "<Vec<Opti…> as Drop>::drop"],
      ["libx264.so.164+0x59390", "libx…+0x59390"],
      ["libx264.so.164+0x59390", "0x59390"],
      ["main.<locals>.<lambda>", "…<locals>.<lambda>"],
      ["java.util.HashMap.get", "…HashMap.get"],
      ["ns::instantiate_pending_templates", "insta…lates"],
    ])
      assert.equal(abridge(name, abridged.length), abridged);
  });

  it("follows the window's size, density and colour scheme", async () => {
    const viewer = await Viewer.create(session.browser, {
      colorScheme: "light",
      deviceScaleFactor: 2,
    });
    await viewer.open("plain");
    const light = await viewer.colorAt(1, 0.5);
    await viewer.page.setViewportSize({ width: 500, height: 500 });
    await viewer.page.emulateMedia({ colorScheme: "dark" });
    await viewer.settle();
    const canvas = viewer.page.locator("main canvas");
    const { width } = await canvas.boundingBox();
    assert.ok(width > 400 && width < 500);
    assert.equal(Number(await canvas.getAttribute("width")), 2 * width);
    assert.equal(await viewer.nameAt(2, 0.7), "print");
    assert.ok((await viewer.colorAt(1, 0.5))[0] < light[0]);
    assert.deepEqual(viewer.takeFaults(), []);
  });

  on("plain", "is forbidden to run other scripts or to use the network", async (viewer) => {
    await assert.rejects(viewer.page.addScriptTag({ content: "0" }), /Content Security Policy/);
    await assert.rejects(viewer.page.evaluate(() => fetch("data:,")));
    await viewer.settle();
    assert.match(viewer.takeFaults().join(), /Content Security Policy/);
  });
}

describe("the page", () => {
  useBrowser(launch, Viewer.create);
  mainPaths();
  timelineCases();
  navigationCases();
  reading();
  exploring();
  unfolding();
  tabulating();
  selecting();
  waiting();
  otherProfiles();
  extremeProfiles();
  filtering();
  fitting();
});
