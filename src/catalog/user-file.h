#pragma once

/* The files that people write: the configuration and catalogs. */

#include "base/error.h"

#define USER_FILE_SIZE_MAX (4U * 1024U * 1024U)
#define USER_FILES_MAX 256

/* The text without byte order mark and with "\n" line ends, which the caller frees. */
int user_file_read(const char *path, char **ret, Error *error);

/* Calls `visit` with the path of each visible file of `directory` that ends in `suffix`, in name order,
 * until it fails. An absent directory is an empty one. */
int user_file_foreach(const char *directory, const char *suffix,
                      int (*visit)(const char *path, void *data, Error *error), void *data, Error *error);
