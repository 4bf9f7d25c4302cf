unit_tests += {'base': [files('test-base.c'), [base_dep]]}
