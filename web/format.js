// Numbers and paths as `backstay report` writes them.

/** @param {number} value */
export function count(value) {
  return value.toLocaleString("en-US");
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
