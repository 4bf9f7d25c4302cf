#pragma once

#include "base/macro.h"

/* Adds DRAM traffic to one socket of a running simulated machine, at once, spread evenly over its channels.
 * This needs only src/base, so that uncorectl can link it. */
int sim_add_load(const char *state_path, int package, uint64_t read_bytes, uint64_t write_bytes);
