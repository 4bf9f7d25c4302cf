unit_tests += {'client': [files('test-client.c'), [libuncore_dep, base_dep]]}
test_tools += {'region': [files('../../../docs/examples/region.c'), [libuncore_dep]]}
fuzz_targets += {'reply': [files('../../fuzz/reply.c'), [client_dep]]}
