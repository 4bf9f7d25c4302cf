unit_tests += {'ctl-text': [files('test-text.c'), [ctl_dep]]}
subdir('tools')
