// As ../descend.c, in JavaScript. The first rounds let the compiler do its work.

function step(value) {
  for (let i = 0; i < 1000; i++) value = (Math.imul(value, value) + i) | 0;
  return value;
}

function work(steps) {
  const start = performance.now();
  let last = start;
  let interrupted = 0;
  let fastest = Infinity;
  let value = steps;
  for (let i = 0; i < steps; i++) {
    value = step(value);
    const took = performance.now() - last;
    last += took;
    fastest = Math.min(fastest, took);
    if (took > 3 * fastest) interrupted += took - fastest;
  }
  return [(last - start) / 1000, interrupted / 1000, value];
}

function descend(depth, steps) {
  return depth > 0 ? descend(depth - 1, steps) : work(steps);
}

for (let round = 0; round < 100; round++) descend(200, 1000);
console.log(...descend(200, Number(process.argv[2])).slice(0, 2));
