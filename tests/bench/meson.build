test_tools += {'bench-floor': [files('floor.c'), [base_dep, threads]]}

# A sanitizer has its own allocator.
if get_option('b_sanitize') == 'none'
        shared_module('count-allocations', 'count-allocations.c', dependencies: common_dep)
endif
