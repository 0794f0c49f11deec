agent_sources = files(
  'tracer/agent.c',
  'tracer/aside.c',
  'tracer/assembly_layout.c',
  'tracer/callees.c',
  'tracer/calls.c',
  'common/connection.c',
  'tracer/contexts.c',
  'tracer/durations.c',
  'common/footprint.c',
  'tracer/frames.c',
  'common/gate.c',
  'tracer/objects.c',
  'tracer/own_strings.c',
  'tracer/patch.c',
  'tracer/site_table.c',
  'tracer/sites.c',
  'tracer/startup.c',
  'tracer/state.c',
  'tracer/timeline.c',
  '../arch/row.c',
  '../arch' / host / 'hook_calls.S',
  '../arch' / host / 'hook_stubs.S',
  '../arch' / host / 'host.c',
  '../arch' / host / 'host_jumps.c',
  '../cfi/entry.c',
  '../cfi/extent.c',
  '../cfi/packed.c',
  '../cfi/program.c',
  '../cfi/row_policy.c',
  '../cfi/table.c',
  '../lib/loaded_object.c',
  '../unwind/expression.c',
  '../unwind/operation.c',
) + arch_sources[host]

# Hooks run where vector registers hold arguments, and must not turn loops into calls to libc.
agent_settings = {
  'c_args': [
    ['-ftls-model=initial-exec', general_registers_only, '-fno-builtin', '-fno-plt'],
    '-U_FORTIFY_SOURCE', # which would lead from own_strings.c back to libc
  ],
  'gnu_symbol_visibility': 'hidden',
  'include_directories': source_root,
  'override_options': ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'optimization=2'],
}
agent_core = static_library('agent-core', agent_sources, pic: true, kwargs: agent_settings)

# What both agents do as libraries.
preloaded_sources = files(
  'common/confinement.c',
  'common/environment.c',
  'common/exec.c',
  'common/foreign_calls.c',
  'common/loadable.c',
  'common/loaded_file.c',
  'common/locked_memory.c',
  'common/real.c',
)

agent = shared_library(
  'backstay-agent',
  preloaded_sources,
  'tracer/wrappers.c',
  '../runtime/exports.c',
  link_whole: agent_core,
  link_args: ['-Wl,-z,now', '-Wl,-Bsymbolic-functions'],
  install: true,
  install_dir: agent_dir,
  kwargs: agent_settings,
)

# One object that shows only the hooks, so that no name of the agent's meets one of the program's.
agent_linked = custom_target(
  input: agent_core,
  output: 'linked.o',
  command: [cc.cmd_array(), '-r', '-o', '@OUTPUT@', '-Wl,--whole-archive', '@INPUT@'],
)
agent_object = custom_target(
  input: agent_linked,
  output: 'agent.o',
  command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
)
static_library('backstay-agent', agent_object, install: true, install_dir: agent_dir)

# The signal sampler is a library of its own: a sampled program keeps its own hooks and gprof's.
sampler_sources = preloaded_sources + files(
  'common/connection.c',
  'common/footprint.c',
  'common/gate.c',
  'sampler/capture.c',
  'sampler/code.c',
  'sampler/handlers.c',
  'sampler/interpreters.c',
  'sampler/nesting.c',
  'sampler/new_thread.c',
  'sampler/own_stack.c',
  'sampler/post.c',
  'sampler/process.c',
  'sampler/retreat.c',
  'sampler/safe_read.c',
  'sampler/side_stack.c',
  'sampler/start.c',
  'sampler/threads.c',
  'sampler/timer.c',
  '../arch' / host / 'side_call.S',
) + interpreter_sources
sampler_settings = {
  'c_args': [
    ['-ftls-model=initial-exec', '-fno-builtin', '-fno-plt', '-fasynchronous-unwind-tables'],
    '-fno-omit-frame-pointer', # by which a sanitizer finds the caller of malloc
    '-U_FILE_OFFSET_BITS', # which would rename mmap
    cc.get_supported_arguments('-mstackrealign'), # qemu 7 misaligns a signal handler's stack
  ],
  'gnu_symbol_visibility': 'hidden',
  'include_directories': [library_root, source_root],
  'override_options': agent_settings['override_options'],
}
sampler_core = static_library('sampler-core', sampler_sources, pic: true, kwargs: sampler_settings)
sampler_settings += {
  'objects': sampler_core.extract_all_objects(recursive: false),
  'link_with': library_parts,
  'install': true,
  'install_dir': agent_dir,
}
sampler_link_args = ['-Wl,-z,now', '-Wl,-Bsymbolic-functions', '-Wl,--gc-sections']
shared_library('backstay-sampler', link_args: sampler_link_args, kwargs: sampler_settings)

# The same, with interposition on the allocator, the locks and I/O.
has_two_conditions = cc.links(
  '__asm__(".symver newer, pthread_cond_wait@GLIBC_2.3.2"); int newer(void);'
  + 'int main(void) { return newer(); }',
  name: 'two versions of pthread_cond_wait',
)
conditions_map = '-Wl,--version-script=' + meson.current_source_dir() / 'watch/conditions.map'
shared_library(
  'backstay-watcher',
  'watch/aside.c',
  'watch/blocks.c',
  'watch/entries.c',
  'watch/files.c',
  'watch/futex.c',
  'watch/handovers.c',
  'watch/heap.c',
  'watch/io.c',
  'watch/locks.c',
  'watch/mappings.c',
  'watch/new.c',
  'watch/notice.c',
  'watch/owners.c',
  'watch/semaphores.c',
  'watch/start.c',
  'watch/waiters.c',
  'watch/waits.c',
  'watch/watch.c',
  link_args: [
    sampler_link_args,
    '-Wl,--exclude-libs,ALL',
    '-Wl,-z,separate-code', # watch/new.c writes to the symbols
    has_two_conditions ? conditions_map : [],
  ],
  link_depends: 'watch/conditions.map',
  kwargs: sampler_settings,
)
