test_tools += {'simctl': [files('simctl.c'), [sim_dep, libjansson]]}
