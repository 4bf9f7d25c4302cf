server_main = []
server_dep = declare_dependency(dependencies: base_dep)
