ctl_main = []
ctl_dep = declare_dependency(dependencies: base_dep)
