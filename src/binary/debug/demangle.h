/* Turns a symbol into the name that its programmer knows. */
#pragma once

/* Demangles C++, Rust and D, without parameter list, return type or hash, and drops symbol versions
 * and the suffixes that compilers give to the parts and copies of a function. A symbol that cannot
 * be demangled, or not in reasonable time, stays as it is. The caller frees the result. */
char *demangle(const char *symbol);

/* The end of the symbol that marks it as a part or a copy, such as ".part.3.cold"; or "". */
const char *demangle_clone_suffix(const char *symbol);
