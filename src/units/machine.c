#include "base/text.h"
#include "units/discovery.h"

void *discovery_keep(Discovery *discovery, size_t n, size_t size) {
        if (!ARRAY_RESERVE(discovery->kept, discovery->kept_capacity, discovery->n_kept + 1))
                return NULL;
        return discovery->kept[discovery->n_kept++] = calloc(MAX(n, 1), size);
}

Unit *discovery_add_unit(Discovery *discovery, const char *name, const char *scope, const UnitOps *ops,
                         const void *data, size_t data_size) {
        void *copy = discovery_keep(discovery, 1, data_size);
        if (!copy)
                return NULL;

        Unit *unit = &discovery->machine->units[discovery->machine->n_units++];
        unit->ops = ops;
        unit->data = memcpy(copy, data, data_size);
        TEXT_SET(unit->info.name, "%s", name);
        TEXT_SET(unit->info.scope, "%s", scope);
        return unit;
}

bool discovery_has_unit(const Discovery *discovery, const char *name) {
        for (size_t i = 0; i < discovery->machine->n_units; i++)
                if (streq(discovery->machine->units[i].info.name, name))
                        return true;
        return false;
}

Notice *discovery_notice(Discovery *discovery) {
        Machine *machine = discovery->machine;

        return machine->n_notices < MACHINE_NOTICES_MAX ? &machine->notices[machine->n_notices++] : NULL;
}

void unit_add_fields(Unit *unit, const EventField *fields, size_t n_fields) {
        for (size_t i = 0; i < n_fields && fields[i].mask; i++) {
                unit->info.defined.words[fields[i].word] |= fields[i].mask;
                if (unit->info.n_fields < UNIT_FIELDS_MAX)
                        unit->info.fields[unit->info.n_fields++] = fields[i];
        }
}

void unit_add_trait(Unit *unit, const char *trait) {
        size_t used = strlen(unit->info.traits);

        text_format(unit->info.traits + used, sizeof(unit->info.traits) - used, "%s%s", used ? " " : "",
                    trait);
}

static int find_units(Discovery *discovery) {
        static int (*const uncore_finders[])(Discovery *) = { amd_discover, intel_discover, l2x0_discover,
                                                              torrent_discover };
        int r = processor_identify(&discovery->processor, discovery->host, &discovery->online,
                                   &discovery->machine->cpu);
        if (r >= 0)
                r = pmu_list_read(discovery->host, &discovery->pmus);
        for (size_t i = 0; r >= 0 && i < ELEMENTSOF(uncore_finders); i++)
                r = uncore_finders[i](discovery);
        if (r < 0)
                return r;

        if (discovery->machine->n_units == 0 && discovery->machine->n_notices == 0)
                explain_no_units(discovery);

        r = core_discover(discovery);
        return r < 0 ? r : generic_discover(discovery);
}

int machine_discover(Host *host, Machine **ret, Error *error) {
        _cleanup_(machine_freep) Machine *machine = calloc(1, sizeof(*machine));
        if (!machine)
                return error_set(error, -ENOMEM, "Out of memory");

        Discovery *discovery = machine->data = calloc(1, sizeof(*discovery));
        machine->units = calloc(UNITS_MAX, sizeof(*machine->units));
        if (!discovery || !machine->units)
                return error_set(error, -ENOMEM, "Out of memory");

        discovery->host = host;
        discovery->machine = machine;

        int r = host_read_cpus(host, &discovery->online, ONLINE_CPUS_PATH);
        if (r < 0)
                return error_set(error, r, "Cannot read " ONLINE_CPUS_PATH ": %s", strerror(-r));
        if (cpu_set_next(&discovery->online, 0) < 0)
                return error_set(error, -ENODEV, ONLINE_CPUS_PATH " names no CPU");

        r = find_units(discovery);
        if (r < 0)
                return error_set(error, r, "Cannot describe the machine: %s", strerror(-r));

        *ret = TAKE_PTR(machine);
        return 0;
}

void machine_free(Machine *machine) {
        if (!machine)
                return;

        Discovery *discovery = machine->data;
        if (discovery) {
                for (size_t i = 0; i < discovery->n_kept; i++)
                        free(discovery->kept[i]);
                free(discovery->kept);
                free(discovery->pmus.pmus);
                free(discovery->processor.places);
                free(discovery);
        }
        free(machine->aliases);
        free(machine->units);
        free(machine);
}
