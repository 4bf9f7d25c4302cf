#pragma once

#include "catalog/selection.h"
#include "units/unit.h"

/* A simulated machine, plus the perf PMUs "box" and "other" with aliases of every kind. */
typedef struct Fixture {
        Host *host;
        Machine *machine;
        CatalogMachine view;
        Catalog *catalog; /* the built-in one */
} Fixture;

/* Aborts on failure. */
void fixture_open(Fixture *fixture, const char *description);
void fixture_done(Fixture *fixture);

/* Aborts unless it is what the sampler and the reports take a selection to be. */
void fixture_check_selection(const Selection *selection, const Catalog *catalog);
