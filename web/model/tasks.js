// Processes and threads: grouping them, and choosing among them.

/** @import { Thread } from "./profile.js" */
/** @import { Slice } from "./slice.js" */

/**
 * @typedef {object} TaskKind
 * @property {"process" | "thread"} key in the state
 * @property {string} plural
 * @property {(thread: Thread) => number} id
 * @property {(thread: Thread) => string} name
 *
 * @typedef {object} Task A process or a thread, under all the names that it had.
 * @property {number} id
 * @property {Thread} thread the heaviest of its members, which names it
 * @property {number[]} members numbers of the profile's threads
 * @property {number} weight
 */

/** @type {TaskKind} */
export const PROCESSES = {
  key: "process",
  plural: "processes",
  id: ({ pid }) => pid,
  name: ({ process }) => process,
};

/** @type {TaskKind} */
export const THREADS = {
  key: "thread",
  plural: "threads",
  id: ({ tid }) => tid,
  name: ({ name }) => name,
};

/**
 * @param {TaskKind} kind
 * @param {string} choice a name, IDs joined by commas, or "" for all
 * @returns {(thread: Thread) => boolean}
 */
export function taskTest(kind, choice) {
  const ids = new Set(choice.split(","));
  return (thread) => !choice || kind.name(thread) === choice || ids.has(`${kind.id(thread)}`);
}

/**
 * The heaviest first. Those without weight are there too, so that all metrics have the same.
 * @param {TaskKind} kind
 * @param {(Thread | null)[]} threads
 * @param {Float64Array} weights by thread
 * @param {(thread: Thread) => boolean} test
 */
export function rankTasks(kind, threads, weights, test) {
  /** @type {Map<number, Task>} */
  const tasks = new Map();
  for (const number of [...threads.keys()].sort((a, b) => weights[b] - weights[a])) {
    const thread = threads[number];
    if (!thread || !test(thread)) continue;
    const id = kind.id(thread);
    const task = tasks.get(id) ?? { id, thread, members: [], weight: 0 };
    task.members.push(number);
    task.weight += weights[number];
    tasks.set(id, task);
  }
  return [...tasks.values()].sort((a, b) => b.weight - a.weight);
}

/**
 * A choice in words, such as "worker 11, worker 12".
 * @param {TaskKind} kind
 * @param {Slice} whole
 * @param {string} choice
 */
export function describeChoice(kind, { profile, threadWeights }, choice) {
  const tasks = rankTasks(kind, profile.threads, threadWeights, taskTest(kind, choice));
  const names = new Map(tasks.map(({ id, thread }) => [`${id}`, kind.name(thread)]));
  const words = choice.split(",").map((id) => (names.has(id) ? `${names.get(id)} ${id}` : id));
  return words.join(", ");
}
