// Copying. A browser would copy what it has laid out: a name in pieces, or only the part that fits.

/** @import { App } from "../main.js" */

/**
 * A name that is cut off on the screen counts as selected in full.
 * @param {Range} range
 * @param {Element} cell
 */
function selectedText(range, cell) {
  const name = cell.querySelector(".name[title]");
  const parts = name ? [cell, ...cell.querySelectorAll("*")] : [];
  const isCut = parts.some((part) => part.scrollWidth > part.clientWidth && part.clientWidth > 0);
  const inside = document.createRange();
  inside.selectNodeContents(name ?? cell);
  if (cell.contains(range.startContainer)) inside.setStart(range.startContainer, range.startOffset);
  if (cell.contains(range.endContainer)) inside.setEnd(range.endContainer, range.endOffset);
  const text = `${inside}`;
  const whole = name?.getAttribute("title") ?? text;
  return text && (isCut || text.includes(whole)) ? whole : text;
}

/**
 * A line for each row, with tabs between its cells. "" if the selection has no name in it.
 * @param {Range} range
 */
function selectedRows(range) {
  const touched = (/** @type {ParentNode} */ holder, /** @type {string} */ selector) =>
    [...holder.querySelectorAll(selector)].filter((each) => range.intersectsNode(each));
  if (touched(document, "main .name").length === 0) return "";
  const lines = touched(document, "main :is(.row, .subject)").map((row) =>
    touched(row, ":scope > *")
      .map((cell) => selectedText(range, cell))
      .join("\t"),
  );
  return lines.join("\n").trim();
}

/**
 * Without a selection, it copies the name of the function that is pointed at.
 * @param {App} app
 * @param {ClipboardEvent} event
 */
export function copy({ view, notice, search }, event) {
  if (document.activeElement === search.field) return;
  const selection = getSelection();
  const range = selection?.isCollapsed === false ? selection.getRangeAt(0) : undefined;
  const text = range ? selectedRows(range) : (view?.pointed ?? view?.shown)?.name;
  if (!text) return;
  event.clipboardData?.setData("text/plain", text);
  event.preventDefault();
  if (!range) notice.flash(`Copied ${text}`);
}
