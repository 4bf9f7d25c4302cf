sim_load_lib = static_library('sim-load', files('load.c', 'state-file.c'), dependencies: base_dep)
sim_load_dep = declare_dependency(link_with: sim_load_lib, dependencies: base_dep)

sim_lib = static_library(
        'sim',
        files(
                'amd-events.c',
                'amd.c',
                'bank.c',
                'builtin.c',
                'control.c',
                'core.c',
                'driver.c',
                'dump.c',
                'files.c',
                'intel.c',
                'l2x0.c',
                'parts.c',
                'pmus.c',
                'ports.c',
                'settings.c',
                'sim.c',
                'state.c',
                'threads.c',
                'topology.c',
                'torrent.c',
                'traffic.c',
                'truth.c',
                'verbs.c',
                'waves.c',
        ),
        dependencies: [host_dep, sim_load_dep, threads],
)
sim_dep = declare_dependency(link_with: sim_lib, dependencies: [host_dep, sim_load_dep, threads])
