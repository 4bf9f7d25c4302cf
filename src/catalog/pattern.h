#pragma once

/* An entry's "for": variables, whose every combination makes one event of a family or one instance of a
 * metric. A text names a variable as <variable>. */

#include "catalog/json.h"

#define PATTERN_VARIABLES_MAX 4
#define PATTERN_COMBINATIONS_MAX 1024

typedef struct Variable {
        const char *name;
        json_t *choices; /* an object of words; anything else is a range of numbers */
        uint64_t first;
        size_t n_choices;
        size_t position;
        void *cursor;
} Variable;

typedef struct Pattern {
        Variable variables[PATTERN_VARIABLES_MAX];
        size_t n_variables;
} Pattern;

typedef enum PatternForm {
        PATTERN_WORD,   /* for names and formulas */
        PATTERN_VALUE,  /* for fields */
        PATTERN_PHRASE, /* for descriptions */
        PATTERN_GLOB,   /* every word at once, as "@(a|b)" */
} PatternForm;

/* Starts at the first combination. Without an object there is just that one. */
int pattern_start(json_t *object, Pattern *ret, Error *error);
/* False after the last. */
bool pattern_next(Pattern *pattern);

int pattern_fill(const Pattern *pattern, const char *text, PatternForm form, char *buffer, size_t size,
                 Error *error);
