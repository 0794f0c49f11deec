// Runs chains of functions for so many milliseconds of CPU time. In the chain X, X1 calls only X2,
// X2 only X3, and so on, so any other stack is false. All are new closures in each round.

import { Worker, isMainThread } from "node:worker_threads";

// (func (export "run") (param i32) (loop (call $imported) (br_if 0 (local.tee 0 (n - 1)))))
const module_ = new WebAssembly.Module(
  Buffer.from(
    "0061736d01000000" +
      "01080260000060017f00020701016d01660000030201010707010372756e0001" +
      "0a12011000034010002000" +
      "41016b22000d000b0b",
    "hex",
  ),
);
const imports = { m: { f: function wasm2() {} } };
const wasm = new WebAssembly.Instance(module_, imports).exports;
const text = "ab".repeat(20);
const kept = [];

function round(n) {
  // Calls so short that many samples are in prologues and epilogues.
  const short3 = (x) => x ^ 1;
  const short2 = (x, missing) => short3(x) + (missing ? 1 : 0);
  function short1() {
    let sum = 0;
    for (let i = 0; i < 1000; i++) sum += short2(i);
    return sum;
  }
  function long3(x) {
    for (let i = 0; i < 1000; i++) x = (x * 31 + i) | 0;
    return x;
  }
  const long2 = (x) => long3(x) + 1;
  const long1 = (x) => long2(x) + 1;
  const sort2 = (a, b) => a - b;
  const sort1 = () => [9, 3, 7, 1, 8, 2, 6, 4, 5, 0, 19, 13, 17, 11, 18, 12, 16].sort(sort2);
  const pattern2 = () => /(?:a|b)*c/.test(text);
  const pattern1 = () => !pattern2();
  const wasm1 = () => wasm.run(300);
  kept[n % 64] = [short1(), long1(n), sort1(), pattern1(), wasm1(), new Array(500), long1];
}

function run() {
  const end = process.cpuUsage().user + process.argv[2] * 1000;
  for (let n = 0; n % 64 || process.cpuUsage().user < end; n++) round(n);
}

if (isMainThread && process.argv[3])
  new Worker(new URL(import.meta.url), { argv: [process.argv[2]] });
else run();
