// Creates, runs and drops functions for so many milliseconds of CPU time. outerN calls only innerN.
// With --expose-gc it collects often, so that new code soon takes the place of old.

function create(n) {
  return new Function(`
    function inner${n}(x) { for (let i = 0; i < 3000; i++) x = (x * 31 + i) | 0; return x; }
    return function outer${n}() { for (let i = 0; i < ${process.argv[3]}; i++) inner${n}(i); };`)();
}

const end = process.cpuUsage().user + process.argv[2] * 1000;
let count = 0;
while (process.cpuUsage().user < end) {
  create(count++)();
  if (count % 16 === 0) globalThis.gc?.();
}
console.log(count);
