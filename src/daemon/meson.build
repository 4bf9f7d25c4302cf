daemon_main = []
daemon_dep = declare_dependency(dependencies: base_dep)
