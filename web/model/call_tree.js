// The profile's nodes, merged into one call for each distinct path of functions. Inlined functions
// are calls like any other. The tree has no weights: those belong to a Slice.

/** @import { Label, Profile } from "./profile.js" */
import { ROOT } from "./profile.js";
import { isNamed } from "./stack_filters.js";

const CALLED = 1;
const INLINED = 2;

/**
 * The labels of a frame from a function's on, by number. There are no more than it has shown lines.
 * @param {string} name
 * @param {Profile["frames"][number]} recorded
 * @param {Profile["frames"][number]} shown
 */
function linesFrom(name, recorded, shown) {
  const first = recorded.findIndex(({ label }) => isNamed(label, name));
  const lines = first < 0 ? [] : recorded.slice(first, first + shown.length);
  return lines.map(({ label }) => label.number);
}

/** A parent comes before its children. The tree can be very deep: never walk it by recursion. */
export class CallTree {
  size = 1;
  #labels;
  #traits;
  /** @type {Uint8Array | undefined} */
  #outermost;

  /**
   * @param {Profile} profile
   * @param {string} [top] the function at which each stack starts; those without it end at the root
   * @param {Profile["frames"]} [unfolded] where `top` is looked for, since it may have been inlined
   */
  constructor({ nodes, frames, labels }, top, unfolded = frames) {
    const labelsOf = frames.map((lines) => lines.map(({ label }) => label.number));
    const startsOf = top ? frames.map((lines, i) => linesFrom(top, unfolded[i], lines)) : labelsOf;
    let room = 0;
    for (let node = ROOT; node < nodes.size; node++) room += labelsOf[nodes.frame[node]].length;
    this.#labels = labels;
    this.#traits = new Uint8Array(room);
    this.labelNumber = new Uint32Array(room);
    this.parent = new Uint32Array(room);
    this.firstChild = new Uint32Array(room);
    this.nextSibling = new Uint32Array(room);
    /** By node of the profile: the call of its innermost line. */
    this.callOf = new Uint32Array(nodes.size);
    const laterChildren = new Uint32Array(2 ** Math.ceil(Math.log2(room * 1.5)));
    for (let node = ROOT + 1; node < nodes.size; node++) {
      let call = this.callOf[nodes.parent[node]];
      const lines = (call === ROOT ? startsOf : labelsOf)[nodes.frame[node]];
      for (let i = 0; i < lines.length; i++) {
        call = this.#child(call, lines[i], laterChildren);
        this.#traits[call] |= i ? INLINED : CALLED;
      }
      this.callOf[node] = call;
    }
  }

  /** @param {number} call */
  label(call) {
    return this.#labels[this.labelNumber[call]];
  }

  /** @param {number} call */
  isInlined(call) {
    return this.#traits[call] === INLINED;
  }

  /**
   * By call: 1 if it or a call above it has one of the labels.
   * @param {Iterable<Label>} labels
   */
  under(labels) {
    const isWanted = new Uint8Array(this.#labels.length);
    for (const { number } of labels) isWanted[number] = 1;
    const under = new Uint8Array(this.size);
    for (let call = ROOT + 1; call < this.size; call++) {
      under[call] = under[this.parent[call]] | isWanted[this.labelNumber[call]];
    }
    return under;
  }

  /** By call: 1 if no call above it has the same label. */
  get outermost() {
    return (this.#outermost ??= this.outermostBy(this.#labels.map(({ number }) => number)));
  }

  /**
   * The same for anything that labels have in common.
   * @param {number[]} keys by label; each is less than the number of labels
   */
  outermostBy(keys) {
    const outermost = new Uint8Array(this.size);
    const open = new Uint32Array(this.#labels.length);
    for (let call = this.firstChild[ROOT]; call !== ROOT;) {
      outermost[call] = open[keys[this.labelNumber[call]]]++ ? 0 : 1;
      let next = this.firstChild[call];
      for (; next === ROOT && call !== ROOT; call = this.parent[call]) {
        open[keys[this.labelNumber[call]]]--;
        next = this.nextSibling[call];
      }
      call = next;
    }
    return outermost;
  }

  /**
   * Finds a child, or adds it.
   * @param {number} parent
   * @param {number} label
   * @param {Uint32Array} table hashes all but first children; a Map would take ten times as long
   */
  #child(parent, label, table) {
    const first = this.firstChild[parent];
    if (first === ROOT) {
      this.firstChild[parent] = this.size;
    } else {
      if (this.labelNumber[first] === label) return first;
      const hash = Math.imul(Math.imul(parent, 0x85ebca6b) ^ label, 0x9e3779b1);
      let slot = hash >>> (Math.clz32(table.length) + 1);
      for (let call; (call = table[slot]) !== ROOT; slot = (slot + 1) % table.length) {
        if (this.parent[call] === parent && this.labelNumber[call] === label) return call;
      }
      this.nextSibling[this.size] = this.nextSibling[first];
      this.nextSibling[first] = table[slot] = this.size;
    }
    this.parent[this.size] = parent;
    this.labelNumber[this.size] = label;
    return this.size++;
  }
}
