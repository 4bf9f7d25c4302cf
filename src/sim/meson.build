sim_dep = declare_dependency(dependencies: host_dep)
