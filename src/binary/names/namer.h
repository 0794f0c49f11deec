/* Names the addresses of one image of code, from the best sources that it has.
 * Opening one cannot fail: a source that is missing, stale or corrupt just names nothing. */
#pragma once

#include "binary/debug/listener.h"
#include "binary/debug/place.h"
#include "binary/names/symbols.h"

struct namer;

/* The file and the listener must outlive the namer. */
struct namer *namer_open_elf(struct elf_file *file, const struct namer_listener *listener);

/* Whether a download might have given it a debug file, if its listener had not been offline. */
bool namer_misses_download(const struct namer *namer);

/* The running kernel, if it shows its addresses to this user. */
struct namer *namer_open_kernel(void);

/* A kernel, by a file like /proc/kallsyms. The path must outlive the namer. */
struct namer *namer_open_kernel_list(const char *path);

/* Whether it had to, which is slow. Mostly a cached copy will do. */
bool namer_has_read_kernel_list(const struct namer *namer);

/* Generated code, by the perf-PID.map at the path. `owner` is the runtime's user, or 0. */
struct namer *namer_open_jit(const char *map_path, uid_t owner,
                             const struct namer_listener *listener);

/* Accepts NULL. */
void namer_close(struct namer *namer);

/* Announces an address that will be located. If all are announced before the first is, less may
 * have to be read. */
void namer_expect(struct namer *namer, uint64_t link_address);

/* Gives the places of an address, outermost first; all but the first are inlined. Returns their
 * count, which is 0 if no name covers the address. They last until the next call. Rising addresses
 * are the fastest. */
size_t namer_locate(struct namer *namer, uint64_t link_address, const struct place **places);

/* The same for code that no name covers, in a function that is known to begin at `start`: an
 * exported label covers only its first byte, but names a function that begins exactly there. */
size_t namer_locate_by_start(struct namer *namer, uint64_t start, const struct place **places);

/* How far the address lies past the symbol of its function. 0 if there is none, or if the symbol is
 * of a part or a copy that goes by the name of the whole. */
uint32_t namer_offset(const struct namer *namer, uint64_t link_address);

/* The symbol that covers the address, or NULL. */
const struct symbol *namer_symbol(const struct namer *namer, uint64_t link_address);

/* All the symbols of an ELF file's namer. */
const struct symbol_table *namer_symbols(const struct namer *namer);

/* The name that a symbol or a stub gives the address, or NULL. It lasts until the next call. */
const char *namer_function(struct namer *namer, uint64_t link_address);

/* Of an ELF file's namer: the separate debug file if there is one, and otherwise the file itself.
 */
const struct elf_file *namer_debug_file(const struct namer *namer);
