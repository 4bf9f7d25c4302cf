/* A file in catalog.d, in either format, and then every metric that it leaves in the catalog. */

#include <assert.h>
#include <stdio.h>

#include "base/text.h"
#include "catalog/fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char directory[] = "/tmp/uncored-fuzz-XXXXXX", path[64];

static void remove_files(void) {
        unlink(path);
        rmdir(directory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        static Fixture fixture;
        _cleanup_(catalog_freep) Catalog *catalog = NULL;
        Error error = { 0 };

        if (!fixture.catalog) {
                fixture_open(&fixture, "milan,sockets=1,caches=1,cores=1");
                TEXT_SET(path, "%s/a.json", mkdtemp(directory) ?: "/nonexistent");
                atexit(remove_files);
        }

        FILE *file = fopen(path, "we");
        if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
                abort();

        if (catalog_load(&fixture.view, directory, &catalog, &error) < 0) {
                assert(strstr(error.text, ".json"));
                return 0;
        }
        for (size_t i = 0; catalog_metric(catalog, i); i++) {
                _cleanup_(selection_done) Selection selection = { 0 };

                int r = selection_add_metrics(&selection, catalog, catalog_metric(catalog, i)->name, NULL);
                assert(r == 0 || r == -E2BIG);
                fixture_check_selection(&selection, catalog);
        }
        return 0;
}
