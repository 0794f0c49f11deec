// The rows of the two sides of the source view.

/** @import { Cost, Instruction, Listing } from "../model/listing.js" */
import { element } from "../widgets/dom.js";
import { ELSEWHERE, lineKey } from "../model/listing.js";

/**
 * @typedef {object} Row
 * @property {() => (Node | string)[]} cells those after the costs
 * @property {string} kind its classes
 * @property {Cost} [cost]
 * @property {string} [line] ties instructions to their line
 * @property {Instruction} [instruction]
 */

/**
 * @param {string} text
 * @param {string} kind
 */
function span(text, kind) {
  return element("span", { class: kind }, text);
}

/**
 * @param {string} text
 * @param {Cost} [cost]
 * @returns {Row}
 */
function divider(text, cost) {
  return { cells: () => [text], kind: "divider", cost };
}

/**
 * @param {Listing} listing
 * @param {Map<string, Cost>} costs
 */
export function sourceRows({ sources }, costs) {
  /** @type {Row[]} */
  const rows = [];
  const unlisted = new Map(costs);
  const named = sources.filter((source) => source.path);
  for (const { path, lines } of named) {
    if (named.length > 1) rows.push(divider(path));
    lines.forEach(([number, text, hasCode], i) => {
      const line = lineKey(path, number);
      const cost = costs.get(line);
      if (!number || (text === null && !cost)) return;
      unlisted.delete(line);
      if (text !== null && lines[i - 1]?.[0] && lines[i - 1][0] + 1 < number)
        rows.push(divider("⋯"));
      const cells = () => [span(`${number}`, "number faint"), text ?? ""];
      rows.push({ cells, kind: hasCode ? "" : "cold", cost, line });
    });
  }
  if (rows.length === 0) return rows;
  // Their totals may overlap, so they are not summed.
  const rest = [...unlisted].map(([key, cost]) =>
    divider(key === ELSEWHERE ? "in another build" : "without a line", cost),
  );
  return [...rows, ...rest];
}

/** @param {Instruction} instruction */
function instructionCells({ address, text, line, inlined, target, callee, is_target }) {
  const code = element("span", target && !callee ? { class: "jump" } : {}, text);
  const remarks = [
    callee && span(` ${callee}`, "callee"),
    inlined && span(`  ${inlined}`, "inlined faint"),
  ];
  return [
    span(line ? `${line}` : "", "number faint"),
    span(`${address}${is_target ? " ▸" : "  "}`, is_target ? "jump" : "faint"),
    element("span", {}, code, ...remarks.filter((remark) => !!remark)),
  ];
}

/**
 * @param {Listing} listing
 * @param {Map<string, Cost>} costs
 */
export function assemblyRows({ instructions, sources }, costs) {
  /** @type {Row[]} */
  const rows = [];
  let holder;
  for (const instruction of instructions) {
    const { address, text, piece, source = 0, line } = instruction;
    const cost = costs.get(address);
    if (!text && !cost) continue;
    if (piece !== undefined) rows.push(divider(piece === holder ? "⋯" : piece));
    holder = piece ?? holder;
    rows.push({
      cells: () => instructionCells(instruction),
      kind: "",
      cost,
      line: line ? lineKey(sources[source]?.path, line) : undefined,
      instruction,
    });
  }
  const rest = costs.get(ELSEWHERE);
  return rest && rows.length ? [...rows, divider("at other addresses", rest)] : rows;
}
