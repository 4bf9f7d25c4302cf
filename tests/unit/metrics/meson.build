foreach name : ['history', 'recorder', 'report']
        unit_tests += {name: [files('fixture.c', 'test-@0@.c'.format(name)), [metrics_dep, libm]]}
endforeach
fuzz_targets += {'history': [files('../../fuzz/history.c'), [ledger_dep]]}
