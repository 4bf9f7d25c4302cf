#pragma once

/* JSON as people write it: with comments, trailing commas, stray spaces around strings, and keys in any
 * letter case. */

#include <jansson.h>

#include "base/error.h"

#define JSON_DEPTH_MAX 16

/* Overwrites the text. A text without a value gives an empty array. Errors start with `name`. */
int json_parse_loosely(char *text, const char *name, json_t **ret, Error *error);

/* NULL if it is absent or null. */
json_t *json_member(const json_t *object, const char *key);

typedef enum JsonKinds {
        JSON_TEXT = 1 << JSON_STRING,
        JSON_NUMBER = 1 << JSON_INTEGER | 1 << JSON_REAL,
        JSON_FLAG = 1 << JSON_TRUE | 1 << JSON_FALSE,
        JSON_LIST = 1 << JSON_ARRAY,
        JSON_MAP = 1 << JSON_OBJECT,
} JsonKinds;

/* A table of these ends with a NULL name. */
typedef struct JsonKey {
        const char *name;
        unsigned kinds;
} JsonKey;

/* Refuses anything but an object with these keys, each at most once and of its kinds. */
int json_check(json_t *object, const JsonKey *keys, Error *error);

static inline const char *json_text(const json_t *object, const char *key) {
        return json_string_value(json_member(object, key));
}

#define JSON_NUMBER_SIZE 32
/* A string as it is, or a number written into `buffer`; NULL for anything else. */
const char *json_scalar(const json_t *value, char buffer[static JSON_NUMBER_SIZE]);

/* "3", "0x10-0x1f" or such a number. */
int json_range(const json_t *value, uint64_t *ret_first, uint64_t *ret_last, Error *error);
