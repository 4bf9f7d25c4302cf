/* Which simulated CPU each thread is on. No real thread is ever pinned. */

#include "sim/machine.h"

typedef struct Thread {
        uint64_t machine; /* the serial of the Sim that the rest is about */
        bool pinned;      /* otherwise it may run on any CPU that is not isolated */
        CpuSet affinity;
        int cpu;
        uint32_t departures; /* of that CPU, when the thread came to it */
} Thread;

static _Thread_local Thread thread;

static bool permitted(const Sim *sim, int cpu) {
        return sim_online(sim, cpu) && !sim->cpu_states[cpu].flags[CPU_FORBIDDEN];
}

static bool may_run_on(const Sim *sim, int cpu) {
        return permitted(sim, cpu) && (thread.pinned ? cpu_set_has(&thread.affinity, cpu)
                                                     : !sim->cpu_states[cpu].flags[CPU_ISOLATED]);
}

static void move_to(Sim *sim, int cpu) {
        thread.cpu = cpu;
        thread.departures = sim->cpu_states[cpu].departures;
        sim_charge(sim, cpu, SIM_COST_TOUCHES);
}

/* Searches from half the machine away, so that a displaced thread tends to land in another domain. */
static bool move_anywhere(Sim *sim, bool (*suits)(const Sim *sim, int cpu), int shunned) {
        int start = shunned < 0 ? 0 : shunned + sim->n_cpus / 2;

        for (int i = 0; i < sim->n_cpus; i++) {
                int cpu = (start + i) % sim->n_cpus;

                if (cpu != shunned && suits(sim, cpu)) {
                        move_to(sim, cpu);
                        return true;
                }
        }
        return false;
}

/* Like the scheduler, this silently widens the affinity of a thread that has nowhere left to run. */
static void displace(Sim *sim) {
        if (thread.pinned && move_anywhere(sim, may_run_on, thread.cpu))
                return;

        thread.pinned = false;
        if (!move_anywhere(sim, may_run_on, thread.cpu) && !move_anywhere(sim, permitted, -1))
                move_anywhere(sim, sim_online, -1);
}

int sim_current_cpu(Host *host) {
        Sim *sim = sim_of(host);

        if (thread.machine != sim->serial)
                thread = (Thread){ .machine = sim->serial, .cpu = -1 };
        if (!may_run_on(sim, thread.cpu) || thread.departures != sim->cpu_states[thread.cpu].departures)
                displace(sim);
        return thread.cpu;
}

int sim_get_affinity(Host *host, CpuSet *ret) {
        int current = sim_current_cpu(host);

        *ret = (CpuSet){ 0 };
        for (int cpu = 0; cpu < sim_of(host)->n_cpus; cpu++)
                if (cpu == current || may_run_on(sim_of(host), cpu))
                        cpu_set_add(ret, cpu);
        return 0;
}

int sim_set_affinity(Host *host, const CpuSet *cpus) {
        Sim *sim = sim_of(host);
        int current = sim_current_cpu(host);

        CPU_SET_FOREACH(cpu, cpus) {
                if (!permitted(sim, cpu))
                        continue;
                thread.pinned = true;
                thread.affinity = *cpus;
                if (!may_run_on(sim, current))
                        move_to(sim, cpu);
                return 0;
        }
        return -EINVAL;
}

void sim_run_on(Sim *sim, int cpu, SimCost cost) {
        if (cpu < 0)
                return;

        sim_charge(sim, cpu, cost);
        sim_charge(sim, cpu, SIM_COST_TOUCHES);
        if (cpu != sim_current_cpu(&sim->host))
                sim_charge(sim, cpu, SIM_COST_CROSS_CALLS);
}
