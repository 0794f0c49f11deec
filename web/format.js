// Numbers and paths as `backstay report` writes them.

/** @param {number} value */
export function count(value) {
  return value.toLocaleString("en-US");
}

/**
 * To three digits, such as "410 µs".
 * @param {number} ns
 */
function duration(ns) {
  const units = ["ns", "µs", "ms", "s"];
  let value = ns;
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  const decimals = unit === 0 ? 0 : Number(value < 9.995) + Number(value < 99.95);
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

/**
 * @param {number} weight
 * @param {string} unit
 */
export function amount(weight, unit) {
  if (unit === "nanoseconds") return duration(weight);
  return `${count(weight)} ${weight === 1 ? unit.replace(/s$/, "") : unit}`;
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
