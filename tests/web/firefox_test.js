// page_test.py runs this, in the folder where it has exported the pages.

import { describe } from "node:test";
import puppeteer from "puppeteer-core";
import { Viewer } from "./browser.js";
import { useBrowser } from "./cases.js";
import { mainPaths } from "./main_paths.js";

/** Without names or a proxy, Firefox can reach none of its makers' services. */
const OFFLINE = {
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "network.proxy.type": 0,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "dom.push.connection.enabled": false,
};

const THRIFTY = {
  "browser.newtab.preload": false,
  "browser.newtabpage.enabled": false,
  "dom.ipc.processPrelaunch.enabled": false,
  "fission.autostart": false,
  "ui.prefersReducedMotion": 1,
};

function launch() {
  return puppeteer.launch({
    browser: "firefox",
    executablePath: process.env.FIREFOX,
    extraPrefsFirefox: { ...OFFLINE, ...THRIFTY },
    defaultViewport: { width: 1280, height: 720 },
    timeout: 300_000,
  });
}

describe("the page in Firefox", () => {
  useBrowser(launch, async (browser) => new Viewer((await browser.pages())[0]));
  mainPaths();
});
