/* A formula, in which every name is some event. */

#include "catalog/formula.h"

#include <assert.h>
#include <math.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int resolve(const char *name, void *data, Formula *ret, Error *error) {
        return formula_sum_append(&ret->numerator, &(FormulaTerm){ (uint8_t) name[0], -1, 1 }, 1, error);
}

static void check_sum(const FormulaSum *sum) {
        for (size_t i = 0; i < sum->n_terms; i++) {
                assert(isfinite(sum->terms[i].factor) && sum->terms[i].factor != 0);
                assert(i == 0 || sum->terms[i].event > sum->terms[i - 1].event);
        }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_free_ char *text = strndup((const char *) data, size);
        _cleanup_(formula_done) Formula formula = { 0 };
        size_t budget = 1000000;
        Error error = { 0 };

        int r = formula_parse(text, &(FormulaScope){ resolve, NULL, &budget }, &formula, &error);
        assert(r >= 0 || error.text[0]);
        check_sum(&formula.numerator);
        check_sum(&formula.denominator);
        return 0;
}
