// Each thread prints V8's own backtrace as a line of JSON, and then waits in the same call until its
// input ends. The argument names the compiler that is to have compiled the functions by then.
// With "discard" after it, their code is thrown away while they run. With "abort", there is one
// thread, which crashes where it would wait.

import fs from "node:fs";
import { Worker, isMainThread, workerData } from "node:worker_threads";

const tier = isMainThread ? process.argv[2] : workerData;
const mode = process.argv[3];
const ask = (request, f) => new Function("f", `return %${request}(f)`)(f);
let isLastRound = false;

function backtrace() {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites.filter((site) => site.getLineNumber());
  return new Error().stack
    .slice(1)
    .filter((site) => !site.isAsync())
    .map((site) => [site.getFunctionName(), site.getScriptNameOrSourceURL(), site.getLineNumber()]);
}

function wait() {
  const tell = (frames) => fs.writeSync(1, JSON.stringify(frames) + "\n") * 0;
  const stop = mode === "abort" ? () => process.kill(process.pid, "SIGABRT") : fs.readSync;
  stop(tell(backtrace()), Buffer.alloc(1));
}

function leaf(n) {
  if (isLastRound) wait();
  return n + 1;
}

const größe = (n) => leaf(n) + 1;

function 深さ𝒳(n) {
  return größe(n) + 1;
}

function discard(n) {
  if (isLastRound && mode === "discard") hot.forEach((f) => ask("DeoptimizeFunction", f));
  return 深さ𝒳(n) + 1;
}

// Brackets that are none, and a class that is none, must not mislead the search for classes.
const decoys = [/[}/]class A {/, `${`}${"{"}`} class B {`, { class: (6 / 3) * (1 / 2) }];

class Shape {
  constructor(n) {
    this.size = this.#measure(n);
  }
  #measure(n) {
    return discard(n) + decoys.length;
  }
}

const Square = class extends Shape {
  static of(n) {
    return new Square(n).size;
  }
};

function Old() {}
Old.prototype.method = function (n) {
  return Square.of(n) + 1;
};

const old = new Old();
const evaluated = eval("(function evaluated(n) {\r\n  return old.method(n) + 1;\r\n})");

function throughBuiltins(n) {
  JSON.parse("0", function reviver() {
    [n].forEach((item) => {
      evaluated(item, old);
    });
  });
}

function* generator() {
  for (;;) yield throughBuiltins(1);
}

async function main() {
  const steps = generator();
  const optimize = { maglev: "OptimizeMaglevOnNextCall", turbofan: "OptimizeFunctionOnNextCall" }[
    tier
  ];
  [wait, discard].forEach((f) => ask("NeverOptimizeFunction", f));
  if (optimize) [...hot, ...small].forEach((f) => ask("PrepareFunctionForOptimization", f));
  for (let round = 0; round < 20; round++) steps.next();
  if (optimize) hot.forEach((f) => ask(optimize, f));
  await null;
  isLastRound = true;
  steps.next();
}

const hot = [深さ𝒳, evaluated, generator];
const small = [leaf, größe, Shape, Square, Square.of, old.method];
if (!isMainThread || mode === "abort") main();
else new Worker(new URL(import.meta.url), { workerData: tier }).on("online", main);
