#pragma once

#include "host/host.h"

/* A simulated machine. `description` is a built-in machine's name or the path of a CPUID dump, followed
 * by any ",key=value" settings. Its registers live in the file `state_path`, so they outlast the daemon as
 * real ones do; with NULL they live in memory. */
int sim_open(const char *description, const char *state_path, Host **ret, Error *error);
