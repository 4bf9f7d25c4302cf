unit_tests += {'ctl-tools': [files('test-tools.c'), [ctl_dep]]}
