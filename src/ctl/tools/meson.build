tools_sources = files(
        'diagnose-daemon.c',
        'diagnose-machine.c',
        'doctor.c',
        'dump.c',
        'files.c',
        'mover.c',
        'sample-abi.c',
        'sample-session.c',
        'sample.c',
        'top/canvas.c',
        'top/feed.c',
        'top/model.c',
        'top/panel.c',
        'top/screen.c',
        'top/top.c',
        'trials.c',
        'verdict.c',
        'verify.c',
)
# Only a few objects of the host are used, none of which needs libpci: the linker leaves it out.
tools_dependencies = [libncurses, libm, host_dep, sim_load_dep]
