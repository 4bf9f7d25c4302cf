#pragma once

#include <uncore.h>

/* Takes one Varlink message, without its NUL, and frees it on failure too. A Varlink error is a failure. */
int reply_new(char *message, size_t length, UncoreReply **ret, bool *ret_continues);
