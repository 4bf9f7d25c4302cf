#pragma once

/* The files of conf/catalog, in the order that they are read. */

typedef struct BuiltInFile {
        const char *name; /* NULL after the last */
        const char *text;
} BuiltInFile;

extern const BuiltInFile built_in_files[];
