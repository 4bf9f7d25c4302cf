/* Asks the rig's units what the sampler would. */

#include "rig.h"

const Unit *find_unit(const char *name) {
        for (size_t i = 0; i < rig.machine->n_units; i++)
                if (streq(rig.machine->units[i].info.name, name))
                        return &rig.machine->units[i];
        return NULL;
}

const Unit *unit_named(const char *name) {
        const Unit *unit = find_unit(name);

        if (!unit) {
                fail_msg("no unit %s", name);
                abort();
        }
        return unit;
}

EventConfig encode(const Unit *unit, const char *terms) {
        EventConfig config = { 0 };
        char copy[256], *rest = copy;

        TEXT_SET(copy, "%s", terms);
        for (char *value; (value = strsep(&rest, ","));) {
                const char *name = strsep(&value, "=");
                size_t i = 0;

                while (i < unit->info.n_fields && !streq(unit->info.fields[i].name, name))
                        i++;
                if (i == unit->info.n_fields || !value ||
                    !event_field_set(&unit->info.fields[i], strtoull(value, NULL, 0), &config))
                        fail_msg("%s cannot take %s of %s", unit->info.name, name, terms);
        }
        return config;
}

Constraint accepted(const Unit *unit, const char *terms) {
        EventConfig config = encode(unit, terms);
        Constraint constraint;
        Error error;

        if (unit->ops->constrain(unit, &config, &constraint, &error) < 0)
                fail_msg("%s: %s", terms, error.text);
        return constraint;
}

void assert_refused(const Unit *unit, const char *terms, const char *words) {
        EventConfig config = encode(unit, terms);
        Constraint constraint;
        Error error;

        assert_int_equal(unit->ops->constrain(unit, &config, &constraint, &error), -EINVAL);
        assert_contains(error.text, words);
}

Setting setting_of(const Unit *unit, const Site *site, unsigned counter, const char *terms) {
        EventConfig config = encode(unit, terms);
        Setting setting;

        assert_true(accepted(unit, terms).counters & BIT(counter));
        unit->ops->setting(unit, site, counter, &config, &setting);
        return setting;
}

const char *ids_of(const Unit *unit, int cpu) {
        static char text[1024];
        Site sites[CPU_SITES_MAX];

        int n = unit->ops->locate(unit, rig.host, cpu, sites);
        assert_true(n >= 0);
        text[0] = '\0';
        for (int i = 0; i < n; i++)
                text_format(text + strlen(text), sizeof(text) - strlen(text), "%s%u", i ? " " : "",
                            sites[i].id);
        return text;
}

Site site_of(const Unit *unit, int cpu, int index) {
        Site sites[CPU_SITES_MAX];

        assert_true(unit->ops->locate(unit, rig.host, cpu, sites) > index);
        return sites[index];
}

const char *target_of(const Unit *unit, int index, const char *cpus) {
        static Error result;
        PerfTarget target;
        CpuSet set;

        assert_int_equal(cpu_set_parse(cpus, &set), 0);
        Site site = site_of(unit, cpu_set_next(&set, 0), index);
        if (unit->ops->perf_target(unit, rig.host, &site, &set, &target, &result) >= 0)
                error_format(&result, "%u@%d", target.type, target.cpu);
        return result.text;
}
