// Puts the page together: a header, and below it a view of the profile.

import { element, part } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { header } from "./header.js";
import { Profile, ROOT } from "./profile.js";

/**
 * @typedef {object} View What the page needs of a view. Each is made from the Profile alone.
 * @property {HTMLElement} element
 * @property {() => void} focus
 * @property {(event: KeyboardEvent) => boolean} press returns whether the key meant something
 */

/** @param {View} view */
function show(view) {
  part("main").replaceChildren(view.element);
  view.focus();
  document.onkeydown = (event) => {
    const isPlain = !event.altKey && !event.ctrlKey && !event.metaKey;
    if (isPlain && view.press(event)) event.preventDefault();
  };
}

const profile = new Profile(JSON.parse(part("#profile").textContent ?? ""));
document.title = `${profile.overview.recording.command} – backstay`;
part("header").append(...header(profile.overview));
if (profile.total[ROOT] > 0) show(new FlameView(profile));
else {
  const missing = profile.overview.tracing ? "is nothing" : "are no samples";
  part("main").replaceChildren(element("p", { class: "empty" }, `There ${missing} to show.`));
}
