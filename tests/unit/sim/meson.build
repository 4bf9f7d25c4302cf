test_tools += {'simctl': [files('simctl.c'), [sim_dep, libjansson]]}
fuzz_targets += {'dump': [files('../../fuzz/dump.c'), [sim_dep]]}
foreach name : ['description', 'driver', 'registers']
        unit_tests += {'sim-' + name: [files('test-' + name + '.c'), [sim_dep]]}
endforeach
