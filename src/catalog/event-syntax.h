#pragma once

/* One event, as perf writes it. */

#include "catalog/selection.h"

#define EVENT_TEXT_SIZE 512

/* How much of the text is its first event: up to a comma, brace or space outside slashes. */
size_t event_syntax_length(const char *text);

/* Parses the first `length` bytes. `ret->label` is left pointing at `label`. */
int event_syntax_parse(const Catalog *catalog, const char *text, size_t length,
                       char label[static EVENT_TEXT_SIZE], SelectedEvent *ret, Error *error);
