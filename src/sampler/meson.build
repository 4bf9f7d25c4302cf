sampler_needs = [units_dep, ledger_dep, threads]
sampler_lib = static_library(
        'sampler',
        files(
                'access.c',
                'books.c',
                'claims.c',
                'configure.c',
                'demand.c',
                'direct-program.c',
                'direct-read.c',
                'domain.c',
                'election.c',
                'owner.c',
                'perf.c',
                'plan.c',
                'replan.c',
                'rounds.c',
                'sampler.c',
                'solver.c',
                'topology.c',
                'watch.c',
        ),
        dependencies: sampler_needs,
)
sampler_dep = declare_dependency(link_with: sampler_lib, dependencies: sampler_needs)
