#include "catalog/json.h"

#include "base/text.h"
#include "catalog/names.h"

/* The last character of the string that starts here. */
static char *skip_string(char *c) {
        for (c++; *c && *c != '"'; c++)
                c += c[0] == '\\' && c[1];
        return *c ? c : c - 1;
}

static size_t comment_length(const char *c) {
        if (c[0] == '#' || startswith(c, "//"))
                return strcspn(c, "\n");
        if (!startswith(c, "/*"))
                return 0;

        const char *end = strstr(c + 2, "*/");
        return end ? (size_t) (end + 2 - c) : SIZE_MAX;
}

/* Blanks out comments and trailing commas, so that Jansson's lines and columns stay true. */
static int make_strict(char *text, const char *name, Error *error) {
        unsigned line = 1;
        char *comma = NULL;
        int depth = 0;

        for (char *c = text; *c; c++) {
                size_t length = comment_length(c);

                if (length == SIZE_MAX)
                        return error_set(error, -EINVAL, "%s:%u: the comment never ends", name, line);
                for (size_t i = 0; i < length; i++)
                        if (c[i] != '\n')
                                c[i] = ' ';

                line += *c == '\n';
                if (*c == ' ' || *c == '\n' || *c == '\t')
                        continue;
                if (*c == ']' || *c == '}') {
                        depth--;
                        if (comma)
                                *comma = ' ';
                } else if ((*c == '[' || *c == '{') && ++depth > JSON_DEPTH_MAX)
                        return error_set(error, -E2BIG, "%s:%u: nested more than %d deep", name, line,
                                         JSON_DEPTH_MAX);

                comma = *c == ',' ? c : NULL;
                if (*c == '"')
                        c = skip_string(c);
        }
        return 0;
}

/* False when memory runs out. */
static bool trim_strings(json_t *node) {
        const char *key, *text = json_string_value(node);
        bool ok = true;
        json_t *child;
        size_t i;

        json_array_foreach(node, i, child)
                ok &= trim_strings(child);
        json_object_foreach(node, key, child)
                ok &= trim_strings(child);
        if (!text || !*text || (!strchr(NAME_SPACE, text[0]) && !strchr(NAME_SPACE, text[strlen(text) - 1])))
                return ok;

        _cleanup_free_ char *copy = strdup(text);
        return copy && json_string_set(node, name_trim(copy)) == 0;
}

int json_parse_loosely(char *text, const char *name, json_t **ret, Error *error) {
        json_error_t problem;

        int r = make_strict(text, name, error);
        if (r < 0)
                return r;

        /* perf's files are arrays, and some are published with a key twice. */
        char first = text[strspn(text, NAME_SPACE)];
        json_auto_t *root =
                json_loads(first ? text : "[]", first == '{' ? JSON_REJECT_DUPLICATES : 0, &problem);
        if (!root)
                return error_set(error, -EINVAL, "%s:%d:%d: %s", name, problem.line, problem.column,
                                 problem.text);
        if (!trim_strings(root))
                return error_set(error, -ENOMEM, "out of memory");

        *ret = TAKE_PTR(root);
        return 0;
}

json_t *json_member(const json_t *object, const char *key) {
        const char *name;
        json_t *value;

        json_object_foreach((json_t *) object, name, value)
                if (name_equal(name, key))
                        return json_is_null(value) ? NULL : value;
        return NULL;
}

static int refuse_kind(const JsonKey *key, Error *error) {
        const char *expected = key->kinds & JSON_FLAG     ? "true or false"
                               : key->kinds & JSON_NUMBER ? "a number"
                               : key->kinds & JSON_TEXT   ? "a string"
                               : key->kinds & JSON_LIST   ? "an array"
                                                          : "an object";

        return error_set(error, -EINVAL, "\"%s\" must be %s", key->name, expected);
}

int json_check(json_t *object, const JsonKey *keys, Error *error) {
        uint64_t seen = 0;
        const char *name;
        json_t *value;

        if (!json_is_object(object))
                return error_set(error, -EINVAL, "expected an object");

        json_object_foreach(object, name, value) {
                Nearest nearest = { .wanted = name };
                size_t i = 0;

                while (keys[i].name && !name_equal(keys[i].name, name))
                        i++;
                if (!keys[i].name) {
                        for (i = 0; keys[i].name; i++)
                                nearest_offer(&nearest, keys[i].name);
                        return error_set(error, -EINVAL, "unknown key \"%.80s\"%s", name,
                                         nearest_hint(&nearest));
                }
                if (seen & BIT(i))
                        return error_set(error, -EINVAL, "\"%s\" is given twice", keys[i].name);
                if (!json_is_null(value) && !(keys[i].kinds & BIT(json_typeof(value))))
                        return refuse_kind(&keys[i], error);
                seen |= BIT(i);
        }
        return 0;
}

const char *json_scalar(const json_t *value, char buffer[static JSON_NUMBER_SIZE]) {
        if (json_is_integer(value))
                text_format(buffer, JSON_NUMBER_SIZE, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        else if (json_is_real(value))
                text_format(buffer, JSON_NUMBER_SIZE, "%.17g", json_real_value(value));
        else
                return json_string_value(value);
        return buffer;
}

int json_range(const json_t *value, uint64_t *ret_first, uint64_t *ret_last, Error *error) {
        char number[JSON_NUMBER_SIZE], copy[64], *rest = copy;
        const char *text = json_scalar(value, number) ?: "";
        uint64_t first, last;

        TEXT_SET(copy, "%s", text);
        const char *start = strsep(&rest, "-");
        if (parse_u64(start, &first) < 0 || parse_u64(rest ?: start, &last) < 0 || last < first)
                return error_set(error, -EINVAL,
                                 "'%.64s': expected a number or a range such as \"0x10-0x1f\"", text);

        *ret_first = first;
        *ret_last = last;
        return 0;
}
