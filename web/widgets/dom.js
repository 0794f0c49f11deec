// Builds elements. Strings always become text, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** @param {string} selector of an element that page.html has */
export function part(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * @param {string} text
 * @param {() => void} onClick
 * @param {Record<string, string>} attributes
 */
export function button(text, onClick, attributes = {}) {
  const made = element("button", attributes, text);
  made.addEventListener("click", onClick);
  return made;
}

/** @param {Record<string, Node | string>} values by their terms; empty ones are left out */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  const pairs = known.map(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]);
  return element("dl", {}, ...pairs.flat());
}

/**
 * Text on a bar that fills a share of the element.
 * @param {string} text
 * @param {number} share from 0 to 1
 */
export function meter(text, share) {
  const made = element("span", { class: "meter" }, text);
  made.style.setProperty("--share", `${100 * (share || 0)}%`);
  return made;
}

/** @type {WeakMap<Element, number>} */
const scrollTops = new WeakMap();

/**
 * What is taken out of the document forgets how far it was scrolled; this remembers it.
 * @param {HTMLElement} holder
 * @param {HTMLElement} content
 */
export function swapContent(holder, content) {
  const scrollers = () => holder.querySelectorAll("[tabindex]");
  for (const each of scrollers()) scrollTops.set(each, each.scrollTop);
  holder.replaceChildren(content);
  for (const each of scrollers()) each.scrollTop = scrollTops.get(each) ?? 0;
}

/**
 * Gives a function that scrolls what is in the holder back to where it is now.
 * @param {HTMLElement} holder
 */
export function bookmark(holder) {
  const places = Array.from(holder.querySelectorAll("[tabindex]"), (each) => ({
    each,
    top: each.scrollTop,
  }));
  return () => places.forEach(({ each, top }) => (each.scrollTop = top));
}

/**
 * Gives a canvas a size, and returns a context that draws on it in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function clearCanvas(canvas, width, height) {
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * Runs what a table of keys has for an event, unless the browser's shortcuts need it.
 * @param {KeyboardEvent} event
 * @param {Record<string, (() => void) | undefined>} actions
 */
export function dispatchKey(event, actions) {
  const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
  if (!action || event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
}
