// Opens each file in speedscope, and has it save what it understood as FILE.saved.

import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { launch } from "../web/browser.js";

const app = createRequire(import.meta.url).resolve("speedscope/dist/release/index.html");
const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { width: 400, height: 300 }, offline: true });
  for (const path of process.argv.slice(2)) {
    await page.goto(pathToFileURL(app).href);
    await page.locator("input[type=file]").setInputFiles(path);
    const [download] = await Promise.all([
      page.waitForEvent("download", { timeout: 120_000 }),
      page
        .getByText("Export", { exact: true })
        .or(page.getByText("⤴️Export"))
        .dispatchEvent("click"),
    ]);
    await download.saveAs(`${path}.saved`);
  }
} finally {
  await browser.close();
}
