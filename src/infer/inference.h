/* Rows from machine code, on demand: a function is analysed when an address in it is first asked
 * for, and a bounded number of results are kept. Any address inside an instruction stands for that
 * instruction, so a return address less one gives the row of the call. Not for two threads at once.
 * docs/internals/inference.md says how it works. */
#pragma once

#include "infer/function.h"

struct inference;

/* Reads no code yet. The code must outlive the inference. */
struct inference *inference_new(const struct code *code);

/* Accepts NULL. */
void inference_free(struct inference *inference);

/* The function that holds the address, or NULL. Valid until the next call on this inference. */
const struct function *inference_function(struct inference *inference, uint64_t link_address);

/* Fills in the row if the result is DECIDED. */
enum undecided inference_row(struct inference *inference, uint64_t link_address, struct row *row);

/* The start of the function that holds the address. Analyses nothing if an FDE or a symbol covers
 * it. False outside any function. */
bool inference_function_start(struct inference *inference, uint64_t link_address, uint64_t *start);

/* Stores up to `capacity` of the code addresses that the function at `link_address` computes as
 * values, in the order of its instructions. Returns how many it stored. */
size_t inference_taken_addresses(struct inference *inference, uint64_t link_address,
                                 uint64_t *taken, size_t capacity);
