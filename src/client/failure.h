#pragma once

#include "base/error.h"

/* The text behind uncore_error(). */
Error *thread_error(void);

#define fail(code, ...) error_set(thread_error(), code, __VA_ARGS__)
#define fail_no_memory() fail(-ENOMEM, "Out of memory.")

int fail_not_in_group(void);
/* Puts a failed connect() into words, and returns the library's code for it. */
int fail_to_connect(const char *path, int code);
/* The same for a Varlink error. `detail` is its one parameter, or NULL. */
int fail_as_told(const char *name, const char *detail);
