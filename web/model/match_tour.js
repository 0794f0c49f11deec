// Visits the boxes that a search matches, the best first. Each is found only when it is asked for,
// because there may be too many boxes to look at them all.

/** @import { Box } from "./boxes.js" */
/** @import { Label } from "./profile.js" */
/** @import { Scene } from "./scene.js" */

export class MatchTour {
  /** @type {Box | undefined} */
  #root;
  /** @type {Label[][]} */
  #ranks = [];
  /** @type {Box[]} */
  #seen = [];
  #at = -1;

  /**
   * After the last it gives the first again.
   * @param {Box} root
   * @param {Scene} scene
   * @param {number} step 1 for the next, -1 for the previous, or 0 for the best
   * @returns {Box | undefined}
   */
  go(root, { rankedMatches: ranks, slice }, step) {
    if (root !== this.#root || ranks !== this.#ranks)
      [this.#root, this.#ranks, this.#seen, this.#at] = [root, ranks, [], -1];
    this.#at = step ? Math.max(this.#at + step, 0) : 0;
    if (this.#at === this.#seen.length) {
      const next = this.#findNext(root, slice.byLabel.total);
      if (next) this.#seen.push(next);
      else this.#at = 0;
    }
    return this.#seen[this.#at];
  }

  /**
   * @param {Box} root
   * @param {Float64Array} totals by label; they tell when all of a function's boxes have been seen
   */
  #findNext(root, totals) {
    const seen = new Set(this.#seen);
    const unseen = totals.slice();
    for (const { call } of seen) unseen[call.label.number] -= call.total;
    for (const rank of this.#ranks) {
      const labels = new Set(rank.filter(({ number }) => unseen[number] > 0));
      if (labels.size === 0) continue;
      const found = root.widest(
        (box) => labels.has(box.call.label) && !seen.has(box) && !box.isRecursive,
      );
      if (found) return found;
    }
    return undefined;
  }
}
