#include "daemon/config.h"

#include <ini.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "catalog/names.h"
#include "catalog/user-file.h"

#define CONFIG_VERSION "1"
#define HOUR_NS (3600 * NSEC_PER_SEC)

/* How long a line inih takes, and whether it joins indented ones, is decided when a distribution builds it.
 * So it is shown each line only up to the "=", and the value waits here. */
typedef struct Reader {
        Config *config;
        const char *path;
        char *rest;
        char *value;
        unsigned line, lines_read;
        bool is_setting; /* the line has a "=" that inih has yet to report */
        int result;
        Error *error;
} Reader;

static void list_clear(ConfigList *list) {
        for (; list->n_lines > 0; list->n_lines--) {
                free(list->lines[list->n_lines - 1].text);
                free(list->lines[list->n_lines - 1].file);
        }
}

static int list_append(ConfigList *list, const char *text, const char *file, unsigned line, Error *error) {
        _cleanup_free_ char *text_copy = strdup(text);
        _cleanup_free_ char *file_copy = strdup(file);

        if (!text_copy || !file_copy || !ARRAY_RESERVE(list->lines, list->capacity, list->n_lines + 1))
                return error_set(error, -ENOMEM, "out of memory");

        list->lines[list->n_lines++] = (ConfigLine){ TAKE_PTR(text_copy), TAKE_PTR(file_copy), line };
        return 0;
}

/* Each setter fails with -EINVAL for a value that is not what its key expects. */
static int set_list(Reader *reader, ConfigList *list, const char *value) {
        if (*value && !name_equal(value, "none"))
                return list_append(list, value, reader->path, reader->line, reader->error);

        list_clear(list);
        return 0;
}

static int set_metrics(Reader *reader, const char *value) {
        ConfigList *list = &reader->config->metrics;

        /* Line 0 is the "default" that holds only until the key is given. */
        if (list->n_lines > 0 && list->lines[0].line == 0)
                list_clear(list);
        return set_list(reader, list, value);
}

static int set_events(Reader *reader, const char *value) {
        return set_list(reader, &reader->config->events, value);
}

static int set_duration(const char *value, uint64_t least, uint64_t most, uint64_t *ret) {
        uint64_t ns;

        if (parse_duration(value, &ns) < 0 || ns < least || ns > most)
                return -EINVAL;
        *ret = ns;
        return 0;
}

static int set_interval(Reader *reader, const char *value) {
        return set_duration(value, NSEC_PER_MSEC, HOUR_NS, &reader->config->policy.interval_ns);
}

static int set_history(Reader *reader, const char *value) {
        if (set_duration(value, 0, 0, &reader->config->history_ns) >= 0)
                return 0;
        return set_duration(value, NSEC_PER_SEC, HOUR_NS * 24 * 30, &reader->config->history_ns);
}

static int set_access(Reader *reader, const char *value) {
        static const char *const names[] = {
                [ACCESS_AUTO] = "auto", [ACCESS_DIRECT] = "direct", [ACCESS_PERF] = "perf"
        };

        for (size_t i = 0; i < ELEMENTSOF(names); i++)
                if (name_equal(value, names[i])) {
                        reader->config->policy.access = (AccessPolicy) i;
                        return 0;
                }
        return -EINVAL;
}

static int set_isolated(Reader *reader, const char *value) {
        reader->config->policy.use_isolated = name_equal(value, "use");
        return reader->config->policy.use_isolated || name_equal(value, "avoid") ? 0 : -EINVAL;
}

static int check_version(Reader *reader, const char *value) {
        return streq(value, CONFIG_VERSION) ? 0 : -EINVAL;
}

typedef struct Key {
        const char *section; /* NULL for any, or none */
        const char *name;
        int (*set)(Reader *reader, const char *value);
        const char *expected;
} Key;

static const Key keys[] = {
        { NULL, "Version", check_version, CONFIG_VERSION ", the only format that this uncored reads" },
        { "Sampling", "Interval", set_interval, "a time from 1ms to 1h with its unit, such as 500ms" },
        { "Sampling", "Access", set_access, "auto, direct or perf" },
        { "Sampling", "Metrics", set_metrics, "metric names" },
        { "Sampling", "Events", set_events, "events" },
        { "Sampling", "IsolatedCPUs", set_isolated, "avoid or use" },
        { "History", "Length", set_history,
          "a time from 1s to 30d with its unit, such as 2h, or 0 for none" },
};

static char *unquote(char *value) {
        size_t length = strlen(value);

        if (length < 2 || !strchr("\"'", value[0]) || strchr(value + 1, value[0]) != value + length - 1)
                return value;
        value[length - 1] = '\0';
        return name_trim(value + 1);
}

static int apply(Reader *reader, const char *section, const char *name) {
        Nearest nearest = { .wanted = name };

        for (const Key *key = keys; key < keys + ELEMENTSOF(keys); key++) {
                nearest_offer(&nearest, key->name);
                if (!name_equal(name, key->name))
                        continue;
                if (key->section && !name_equal(section, key->section))
                        return error_set(reader->error, -EINVAL, "%s= belongs under [%s]%s%s%s", key->name,
                                         key->section, *section ? ", not [" : "", section,
                                         *section ? "]" : "");

                const char *value = unquote(reader->value);
                int r = key->set(reader, value);
                if (r == -EINVAL)
                        error_format(reader->error, "%s=%.80s: expected %s", key->name, value,
                                     key->expected);
                return r;
        }
        return error_set(
                reader->error, -EINVAL, "unknown key '%s'%s", name,
                nearest.best
                        ? nearest_hint(&nearest)
                        : "; expected Interval, Access, Metrics, Events or IsolatedCPUs under [Sampling], or Length under [History]");
}

static int on_setting(void *data, const char *section, const char *name, const char *empty) {
        Reader *reader = data;
        char copy[NAME_SIZE];

        TEXT_SET(copy, "%s", section);
        reader->is_setting = false;
        reader->result = apply(reader, name_trim(copy), name);
        return reader->result >= 0;
}

/* A ";" that follows a word is kept, so that "a;b" is refused and does not lose its b. */
static char *strip_comment(char *line) {
        for (char *c = line; *c; c++)
                if (*c == '#' || (*c == ';' && (c == line || strchr(NAME_SPACE, c[-1])))) {
                        *c = '\0';
                        break;
                }
        return name_trim(line);
}

/* One line without its comment, joined with those that a final backslash continues it on. */
static char *next_line(Reader *reader) {
        char *line = reader->rest, *end = line;

        reader->line = reader->lines_read + 1;
        while (reader->rest) {
                char *part = strsep(&reader->rest, "\n");
                bool is_blank = !part[strspn(part, NAME_SPACE)];

                reader->lines_read++;
                part = strip_comment(part);
                size_t length = strlen(part);
                if (length == 0 && !is_blank && end > line)
                        continue;

                memmove(end, part, length);
                end += length;
                if (length == 0 || end[-1] != '\\')
                        break;
                end[-1] = ' ';
        }
        *end = '\0';
        return name_trim(line);
}

static char *read_line(char *buffer, int size, void *data) {
        Reader *reader = data;

        if (!reader->rest || reader->result < 0 || reader->is_setting)
                return NULL;

        char *line = next_line(reader);
        size_t length = strlen(line), head = strcspn(line, "=:");
        bool is_section = line[0] == '[' && strchr(line, ']') == line + length - 1 && head == length;

        reader->is_setting = line[0] != '[' && head < length;
        if ((length > 0 && !is_section && !reader->is_setting) || head + 3 > (size_t) size) {
                reader->result = error_set(
                        reader->error, -EINVAL,
                        "'%.60s': expected Key=value or [Section]; to continue a list, repeat its key",
                        line);
                return NULL;
        }

        reader->value = name_trim(line + head + reader->is_setting);
        snprintf(buffer, (size_t) size, "%.*s%s\n", (int) head, line, reader->is_setting ? "=" : "");
        return buffer;
}

static int load_file(const char *path, void *config, Error *error) {
        _cleanup_free_ char *text = NULL;

        int r = user_file_read(path, &text, error);
        if (r < 0)
                return r;

        Reader reader = { .config = config, .path = path, .rest = text, .error = error };
        r = ini_parse_stream(read_line, &reader, on_setting, &reader);
        if (reader.result >= 0 && (r != 0 || reader.is_setting))
                reader.result = error_set(error, -EINVAL, "expected Key=value or [Section]");
        if (reader.result < 0)
                error_prefix(error, "%s:%u: ", path, reader.line);
        return reader.result;
}

int config_load(const char *path, bool required, Config *ret, Error *error) {
        _cleanup_(config_done) Config config = { .policy.interval_ns = NSEC_PER_SEC, .history_ns = HOUR_NS };
        char directory[PATH_MAX + 3];

        int r = list_append(&config.metrics, "default", path, 0, error);
        if (r < 0)
                return r;

        r = load_file(path, &config, error);
        if (r < 0 && (required || r != -ENOENT))
                return r;

        snprintf(directory, sizeof(directory), "%s.d", path);
        r = user_file_foreach(directory, ".conf", load_file, &config, error);
        if (r < 0)
                return r;

        *ret = TAKE_VALUE(config, (Config){ 0 });
        return 0;
}

void config_done(Config *config) {
        list_clear(&config->metrics);
        list_clear(&config->events);
        free(config->metrics.lines);
        free(config->events.lines);
        *config = (Config){ 0 };
}
