unit_tests += {'ledger': [files('test-ledger.c'), [sampler_dep]]}
