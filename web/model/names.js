// Fits the names of functions into little room, losing what says least.

const MIN_TWO_ENDED = 7; // characters
// Of C++ and the like; or else of Python, Java and PHP. A compiler's suffix, as .cold, is no name.
const OUTER_SCOPE = /^.*?::|^[\w$<>]+[.\\](?!(?:cold|part|isra|constprop|so)\b)(?=[A-Za-z_$<])/;

/**
 * Splits a name so that the parts at odd places are its outermost lists of template arguments,
 * without their brackets. A name that starts with a bracket is Rust's, and that one is no list; nor is
 * one after a dot, as in Python's f.<locals>.g.
 * @param {string} name
 */
export function splitAtArguments(name) {
  const parts = [];
  let [start, depth] = [0, 0];
  for (const { 0: token, index } of name.matchAll(/\boperator[<>=-]+|->|(?<!^|\.)<|>/g)) {
    const opens = token === "<" && depth++ === 0;
    const closes = token === ">" && depth > 0 && --depth === 0;
    if (opens || closes) parts.push(name.slice(start, (start = index + Number(opens))));
  }
  return depth ? [name] : [...parts, name.slice(start)];
}

/**
 * @param {string} name
 * @param {number} room
 */
function cutArguments(name, room) {
  const parts = splitAtArguments(name);
  const cut = (/** @type {number} */ kept) =>
    parts
      .map((part, i) => (i % 2 && part.length > kept + 1 ? `${part.slice(0, kept)}…` : part))
      .join("");
  return cut(Math.max(Math.floor((room - cut(0).length) / (parts.length >> 1)), 0));
}

/**
 * The name in at most `room` characters. It loses its template arguments, then its outer scopes or
 * the file before an address, and at last its middle.
 * @param {string} whole
 * @param {number} room
 */
export function abridge(whole, room) {
  if (whole.length <= room) return whole;
  const name = cutArguments(whole, room);
  if (name.length <= room) return name;
  const address = /\+(0x[\da-f]+)$/.exec(name)?.[1];
  if (address && address.length <= room) {
    const head = room - address.length - "…+".length;
    return head > 0 ? `${name.slice(0, head)}…+${address}` : address;
  }
  let rest = name;
  while (rest.length >= room && OUTER_SCOPE.test(rest)) rest = rest.replace(OUTER_SCOPE, "");
  if (rest.length < room) return `…${rest}`;
  rest = rest.replace(/<…>$/, "");
  if (rest.length <= room) return rest;
  const tail = room < MIN_TWO_ENDED ? 0 : Math.floor((room - 1) / 2);
  return `${rest.slice(0, room - 1 - tail)}…${rest.slice(rest.length - tail)}`;
}
