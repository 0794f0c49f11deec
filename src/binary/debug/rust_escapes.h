/* Rust's legacy mangling writes a letter outside ASCII as $uHEX$. libiberty stops decoding a part
 * of a path at the first such letter, and prints the rest of that part as it is. */
#pragma once

/* Decodes what is left in a demangled name, in place. */
void rust_escapes_decode(char *name);
