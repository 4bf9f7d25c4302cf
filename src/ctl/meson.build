subdir('tools')

ctl_dependencies = [client_dep, tools_dependencies]
ctl_lib = static_library(
        'ctl',
        files('format.c', 'output.c', 'table.c', 'verb.c'),
        tools_sources,
        dependencies: ctl_dependencies,
)
ctl_main = files('main.c')
ctl_dep = declare_dependency(link_with: ctl_lib, dependencies: ctl_dependencies)
