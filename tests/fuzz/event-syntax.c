/* Each line as events and as metrics, added to one selection. */

#include <assert.h>
#include <string.h>

#include "catalog/fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        static Fixture fixture;
        _cleanup_free_ char *text = strndup((const char *) data, size);
        _cleanup_(selection_done) Selection selection = { 0 };
        char *rest = text;

        if (!fixture.catalog)
                fixture_open(&fixture, "genoa,sockets=1,caches=1,cores=1");

        for (int lines = 0; rest && lines < 4; lines++) {
                const char *line = strsep(&rest, "\n");

                for (int as_metrics = 0; as_metrics < 2; as_metrics++) {
                        size_t before = selection.n_events + selection.n_metrics + selection.n_requests;
                        Error error = { 0 };

                        int r = (as_metrics ? selection_add_metrics : selection_add_events)(
                                &selection, fixture.catalog, line, &error);
                        assert(r >= 0 ||
                               (error.text[0] &&
                                before == selection.n_events + selection.n_metrics + selection.n_requests));
                }
        }
        fixture_check_selection(&selection, fixture.catalog);
        return 0;
}
