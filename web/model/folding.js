// Folds away inlined functions, and a runtime's own frames as src/analysis/select/folding.c does.

/** @import { Label, Profile } from "./profile.js" */
import { ROOT, isFunction } from "./profile.js";

/** As --frames takes them, each with its words in the menu. */
export const FRAMES = {
  mixed: "Runtime folded",
  all: "All frames",
  builtins: "With built-ins",
  language: "Language only",
};

const MOST_LAUNCHER_FRAMES = 5;

// How far a stack has come, from its root.
const [LEADING, START_UP, HOST, LANGUAGE] = [0, 1, 2, 3];

/**
 * Whether a frame stays if one of the language's comes below it.
 * @param {Label} label
 * @param {number} phase
 * @param {string} frames
 */
function staysAsCaller({ language, runtime, isState }, phase, frames) {
  if (language || runtime) return Boolean(language);
  return isState || (phase !== START_UP && frames !== "language");
}

/**
 * The nodes that stay, and by old node: where a stack that ended there now ends.
 * @param {Profile} profile
 * @param {string} frames
 */
function foldNodes({ nodes, frames: linesOf }, frames) {
  const column = (length = nodes.size) => new Uint32Array(length);
  const [parent, frame] = [column(2 * nodes.size), column(2 * nodes.size)];
  let size = ROOT + 1;
  const keep = (/** @type {number} */ node, /** @type {number} */ above) => {
    [parent[size], frame[size]] = [above, nodes.frame[node]];
    return size++;
  };
  // `top` is the last of the markers above a stack.
  const [leaves, callers, top, phases, leading] = Array.from({ length: 5 }, () => column());
  for (let node = ROOT + 1; node < nodes.size; node++) {
    const up = nodes.parent[node];
    const [{ label }] = linesOf[nodes.frame[node]];
    if (!isFunction(label)) {
      leaves[node] = callers[node] = top[node] = keep(node, top[up]);
      continue;
    }
    let [above, phase] = [callers[up], phases[up]];
    [top[node], leading[node]] = [top[up], leading[up] + 1];
    if (phase === LEADING && (label.language || label.runtime))
      [above, phase] = [top[up], START_UP];
    else if (phase === LEADING && leading[node] > MOST_LAUNCHER_FRAMES) phase = HOST;
    phases[node] = phase = label.language ? LANGUAGE : phase;
    const stays = staysAsCaller(label, phase, frames);
    callers[node] = stays ? keep(node, above) : above;
    const staysAsLeaf = phase !== LANGUAGE || (frames === "builtins" && !label.language);
    const needsOwn = staysAsLeaf && !(stays && above === leaves[up]);
    leaves[node] = needsOwn ? keep(node, leaves[up]) : callers[node];
  }
  const site = column(nodes.site.length && size);
  return { nodes: { size, parent: parent.slice(0, size), frame, site }, leaves };
}

/**
 * @template {object} Original
 * @param {Original} original
 * @param {Partial<Original>} changes
 * @returns {Original}
 */
function variant(original, changes) {
  return Object.assign(Object.create(original), changes);
}

/**
 * The same profile with other stacks, and by recorded node: where a stack that ended there now ends.
 * @param {Profile} profile
 * @param {string} frames one of FRAMES
 * @param {boolean} foldsInlines
 */
export function fold(profile, frames, foldsInlines) {
  const lines = foldsInlines ? profile.frames.map(([outermost]) => [outermost]) : profile.frames;
  if (frames === "all") {
    const leaves = profile.nodes.parent.map((_, node) => node);
    return { profile: variant(profile, { frames: lines }), leaves };
  }
  const { nodes, leaves } = foldNodes(profile, frames);
  const metrics = profile.metrics.map((metric) =>
    variant(metric, { node: metric.node.map((node) => leaves[node]) }),
  );
  const firstMetric = metrics[profile.metrics.indexOf(profile.firstMetric)];
  return { profile: variant(profile, { frames: lines, nodes, metrics, firstMetric }), leaves };
}
