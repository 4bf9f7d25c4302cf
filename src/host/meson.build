host_lib = static_library('host', files('read.c'), dependencies: [base_dep, libpci])
host_dep = declare_dependency(link_with: host_lib, dependencies: [base_dep, libpci])
