metrics_lib = static_library(
        'metrics',
        files('binding.c', 'counts.c', 'plan.c', 'recorder.c', 'report.c'),
        dependencies: [catalog_dep, ledger_dep],
)
metrics_dep = declare_dependency(link_with: metrics_lib, dependencies: [catalog_dep, ledger_dep])
