# Each target is NAME.c, with what it links. NAME_test.py makes its seeds and runs it.
fuzz_targets = {
  'cfi': [cfi],
  'expression': [cfi],
  'sframe': [binary],
  'packed': [cfi],
  'profile': [export],
  'perf_data': [import],
  'jit_dump': [binary],
  'folded': [import],
  'perf_script': [import],
  'pprof': [import],
  'callgrind': [import],
  'channel': [
    record,
    trace,
    declare_dependency(
      link_args: [
        '-Wl,--wrap=mail_reader_next,--wrap=preload_find_agent,--wrap=preload_init',
        '-Wl,--wrap=proc_each_mapping,--wrap=trace_advice_obstacle',
      ],
    ),
  ],
  'inference': [binary],
  'core': [snapshot],
  'runtimes': [snapshot],
}

# Without libFuzzer they are still compiled, which keeps them in step with the code.
foreach name, needs : fuzz_targets
  build_target(
    name,
    name + '.c',
    target_type: get_option('fuzz') ? 'executable' : 'static_library',
    include_directories: test_root,
    dependencies: needs,
    link_args: get_option('fuzz') ? '-fsanitize=fuzzer' : [],
  )
endforeach
