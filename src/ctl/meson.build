subdir('tools')

ctl_dependencies = [client_dep, libm, tools_dependencies]
ctl_lib = static_library(
        'ctl',
        files(
                'command.c',
                'csv.c',
                'figures.c',
                'format.c',
                'history.c',
                'layout.c',
                'list.c',
                'machine.c',
                'mean.c',
                'metrics.c',
                'moment.c',
                'notes.c',
                'output.c',
                'pause.c',
                'read.c',
                'stat.c',
                'status.c',
                'table.c',
                'verb.c',
                'view.c',
        ),
        tools_sources,
        dependencies: ctl_dependencies,
)
ctl_main = files('main.c')
ctl_dep = declare_dependency(link_with: ctl_lib, dependencies: ctl_dependencies)
