// Numbers and paths as `backstay report` writes them.

/** @param {number} value */
export function count(value) {
  return String(value).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} number
 * @param {number} step from one unit to the next
 * @param {string[]} units
 */
function scaled(number, step, units) {
  let value = number;
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= step;
  const decimals = Number(value < 9.995) + Number(value < 99.95);
  return `${value.toFixed(unit === 0 && Number.isInteger(value) ? 0 : decimals)} ${units[unit]}`;
}

/**
 * To three digits, such as "410 µs".
 * @param {number} ns
 */
export function duration(ns) {
  return scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/**
 * A moment of the run, with enough digits to tell it from one that is `step` away.
 * @param {number} us
 * @param {number} step
 */
export function moment(us, step) {
  const decimals = Math.min(Math.max(Math.ceil(6 - Math.log10(step) - 1e-9), 0), 6);
  return `${(us / 1e6).toFixed(decimals)} s`;
}

/**
 * To three digits, such as "1.50 MiB".
 * @param {number} bytes
 */
export function size(bytes) {
  return scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

/**
 * @param {number} number
 * @param {string} things
 */
export function amount(number, things) {
  return `${count(number)} ${number === 1 ? things.replace(/s$/, "") : things}`;
}

/**
 * Only all is "100%", and only none is "0%".
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  if (part === 0) return "0%";
  if (part >= whole) return "100%";
  const share = (100 * part) / whole;
  if (share < 0.05) return "<0.1%";
  return share >= 99.95 ? ">99.9%" : `${share.toFixed(1)}%`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
