// The profile that src/export/html.c puts in the page. Every view reads only this.

/**
 * @typedef {"function" | "kernel" | "broken" | "task"} LabelKind
 * @typedef {{name: string, kind: LabelKind, binary: string}} Label
 * @typedef {{text: string, is_warning: boolean, remedy: string, places: string[]}} Caveat
 *
 * @typedef {object} Overview The same as in `backstay report --json`, and `words`.
 * @property {{command: string}} recording
 * @property {{metric: string, unit: string}} selection
 * @property {object | null} tracing
 * @property {{caveats: Caveat[]}} trust
 * @property {{recording: string, wholeness: string, filtering: string, width: string}} words
 *
 * @typedef {object} PageData
 * @property {Overview} overview
 * @property {[string, LabelKind, number][]} labels
 * @property {number[]} lines
 * @property {string[]} paths
 * @property {number[]} nodes
 */

export const ROOT = 0;
const NUMBERS_PER_NODE = 4;

/**
 * The tree of calls, in columns. Nodes are numbered in depth-first order, so those below a node
 * are the ones from it up to its `end`. The tree can be very deep: never walk it by recursion.
 */
export class Profile {
  #data;

  /** @param {PageData} data */
  constructor(data) {
    this.#data = data;
    this.overview = data.overview;
    /** @type {Label[]} */
    this.labels = data.labels.map(([name, kind, path]) => ({
      name,
      kind,
      binary: data.paths[path],
    }));
    this.size = data.nodes.length / NUMBERS_PER_NODE;
    this.parent = new Uint32Array(this.size);
    this.end = new Uint32Array(this.size);
    this.total = new Float64Array(this.size);
    for (let node = ROOT + 1; node < this.size; node++) {
      let parent = node - 1;
      for (let up = data.nodes[node * NUMBERS_PER_NODE]; up > 0; up--) parent = this.parent[parent];
      this.parent[node] = parent;
    }
    for (let node = this.size - 1; node >= ROOT; node--) {
      const parent = this.parent[node];
      this.total[node] += this.own(node);
      this.end[node] ||= node + 1;
      this.end[parent] ||= this.end[node];
      if (node !== ROOT) this.total[parent] += this.total[node];
    }
  }

  /** @param {number} node */
  label(node) {
    return this.labels[this.#data.nodes[node * NUMBERS_PER_NODE + 1] >> 1];
  }

  /** @param {number} node */
  isInlined(node) {
    return (this.#data.nodes[node * NUMBERS_PER_NODE + 1] & 1) === 1;
  }

  /**
   * The source position of the node's heaviest address, or "".
   * @param {number} node
   */
  position(node) {
    const line = this.#data.nodes[node * NUMBERS_PER_NODE + 2] - 1;
    if (line < 0) return "";
    const file = this.#data.paths[this.#data.lines[2 * line]];
    const number = this.#data.lines[2 * line + 1];
    return file && number ? `${file}:${number}` : file;
  }

  /** @param {number} node */
  own(node) {
    return this.#data.nodes[node * NUMBERS_PER_NODE + 3];
  }

  /**
   * The weight of the stacks that have any of the labels. Each counts once.
   * @param {Set<Label>} labels
   */
  weightUnder(labels) {
    let weight = 0;
    for (let node = ROOT + 1; node < this.size;) {
      const matches = labels.has(this.label(node));
      if (matches) weight += this.total[node];
      node = matches ? this.end[node] : node + 1;
    }
    return weight;
  }
}
