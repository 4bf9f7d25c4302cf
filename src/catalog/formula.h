#pragma once

/* Arithmetic over events, reduced to the only shape that can be added up across domains: a weighted sum, or
 * one such sum over another. The syntax is that of perf's metrics. */

#include "base/error.h"

#define FORMULA_SIZE_MAX 16384
#define FORMULA_DEPTH_MAX 32
#define FORMULA_TERMS_MAX 4096

typedef struct FormulaTerm {
        uint32_t event;   /* index in the catalog */
        int32_t instance; /* -1 for none */
        double factor;
} FormulaTerm;

typedef struct FormulaSum {
        FormulaTerm *terms;
        size_t n_terms, capacity;
} FormulaSum;

/* numerator / denominator * seconds^time_power. An empty numerator stands for `constant`, and an empty
 * denominator for 1. */
typedef struct Formula {
        FormulaSum numerator, denominator;
        double constant;
        int time_power;
} Formula;

typedef struct FormulaScope {
        /* Fills a zeroed formula with what a name stands for. */
        int (*resolve)(const char *name, void *data, Formula *ret, Error *error);
        void *data;
        size_t *budget; /* steps left, shared by all the formulas of a catalog */
} FormulaScope;

/* -EINVAL for bad syntax, -EDOM for arithmetic of another shape, -E2BIG past a limit, or what `resolve`
 * gave. The sums come out merged. */
int formula_parse(const char *text, const FormulaScope *scope, Formula *ret, Error *error);
void formula_done(Formula *formula);

int formula_sum_append(FormulaSum *sum, const FormulaTerm *terms, size_t n_terms, Error *error);
/* Sorts by instance and event, adds up what then coincides and drops what comes to nothing. */
void formula_sum_merge(FormulaSum *sum);
/* Gives all terms one instance, and merges them. */
void formula_sum_set_instance(FormulaSum *sum, int instance);
/* Both must be merged. */
bool formula_sum_equal(const FormulaSum *a, const FormulaSum *b);
