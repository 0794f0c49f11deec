// Says why the page does not show what was asked for.

/** @import { Scene } from "../model/scene.js" */
/** @import { Caveat, Trust } from "../model/profile.js" */
/** @import { ViewKind } from "../views/views.js" */
import { isInBinary, isNamed, unwanted } from "../model/stack_filters.js";
import { PROCESSES, THREADS, describeChoice, taskTest } from "../model/tasks.js";

/**
 * Whether all that it says, of a metric without weight, is that nothing was seen, and why.
 * @param {Caveat} caveat
 */
function explainsZero({ kind, is_warning }) {
  return is_warning && ["out-of-sight", "few-samples", "no-calls"].includes(kind);
}

/**
 * Having seen nothing is a result like any other.
 * @param {Caveat} caveat
 * @param {Trust} trust
 */
export function isAlarming(caveat, trust) {
  return caveat.is_warning && (trust.weight > 0 || !explainsZero(caveat));
}

/**
 * @param {Scene} scene
 * @returns {string[]}
 */
function whyNoWeight({ whole, slice, state, overview }) {
  const { name } = whole.metric;
  if (whole.weight === 0) {
    const caveats = overview.trust.caveats.filter(explainsZero);
    const words = caveats.flatMap(({ text, remedy }) => [text, remedy]).filter(Boolean);
    return words.length ? words : [`No ${name} seen.`];
  }
  const kind = [THREADS, PROCESSES].find(({ key }) => state[key]);
  const hasAny = whole.threadWeights.some((weight, i) => weight && slice.filter.threads[i]);
  if (!kind || hasAny) return ["Nothing was recorded in this selection. Esc widens it."];
  const who = describeChoice(kind, whole, state[kind.key]);
  return [`No ${name} seen in ${who}. Esc widens the selection.`];
}

/**
 * Why a view has nothing to show, in paragraphs. None if it has something.
 * @param {ViewKind} kind
 * @param {Scene} scene
 */
export function emptiness({ shows }, scene) {
  const { slice, state } = scene;
  if (shows === "profile") return [];
  if (slice.weight === 0) return whyNoWeight(scene);
  if (shows === "slice") return [];
  if (state.function && !scene.chosen)
    return [
      `This profile has no function ${state.function}.`,
      "Search for another, and press Enter.",
    ];
  const { name, number } = scene.subject;
  return slice.byLabel.total[number] ? [] : [`${name} is in none of the selected stacks.`];
}

/**
 * A sentence for each name in the address that the profile lacks, as that of another run may.
 * @param {ViewKind} kind
 * @param {Scene} scene
 */
export function unknownNames({ shows }, scene) {
  const { state, recorded } = scene;
  const { labels, metrics, threads } = recorded;
  const functions = [...unwanted(state), state.callees].filter(
    (name) => name && !labels.some((label) => isNamed(label, name)),
  );
  if (state.function && shows !== "subject" && !scene.chosen) functions.push(state.function);
  const tasks = [PROCESSES, THREADS].filter((kind) => {
    const test = taskTest(kind, state[kind.key]);
    return state[kind.key] && !threads.some((thread) => thread && test(thread));
  });
  const lacked = [
    state.metric && !metrics.some(({ name }) => name === state.metric) && `metric ${state.metric}`,
    state.only && !labels.some((label) => isInBinary(label, state.only)) && `binary ${state.only}`,
    ...functions.map((name) => `function ${name}`),
    ...tasks.map(({ key }) => `${key} ${state[key]}`),
  ];
  return lacked.filter(Boolean).map((thing) => `This profile has no ${thing}.`);
}
