unit_tests += {
        'scheduler': [files('test-scheduler.c'), [sampler_dep]],
        'requests': [files('test-requests.c'), [sampler_dep, sim_dep]],
}
fuzz_targets += {
        'request': [files('../../fuzz/request.c'), [sampler_dep, sim_dep]],
        'ledger': [files('../../fuzz/ledger.c'), [sampler_dep, sim_dep]],
}
