import gzip

CHAINS = """# captured on: now
# cmdline : perf record -g -- ./a
my prog 7/8 [001] U 5.000001:   1000 cpu-clock:u:
\tffffffff81000010 do_exit+0x9 ([kernel.kallsyms])
\t11 _ZN1a1bEv+0x1
  a.h:7 (inlined)
\t11 f(int) const (/a (deleted))
  a[11]
\t22 [unknown] (/tmp/perf-7.map)

b 9 6.5: sched:sched_switch: b:9
b 9 6.6: PERF_RECORD_LOST lost 3
"""


def test_perf_script(seeds, fuzz):
    (seeds / "chains").write_text(CHAINS)
    (seeds / "gzipped").write_bytes(gzip.compress(CHAINS.encode()))
    (seeds / "alone").write_text(f"{'dd':>16} 7 {9:10} cpu_atom/cycles,a=1/P:  {16:16x} f (/a)\n")
    (seeds / "bare").write_text("\n\t10 f\n\t20 g\n\n\t10 f\n")
    fuzz("perf_script", "-max_len=1024")
