server_sources = files(
        'buffer.c',
        'http.c',
        'prometheus.c',
        'prometheus-health.c',
        'prometheus-series.c',
        'prometheus-template.c',
)
server_deps = [base_dep, libjansson, libm, libmicrohttpd, libseccomp, libsystemd]
server_lib = static_library('server', server_sources, dependencies: server_deps)
server_dep = declare_dependency(link_with: server_lib, dependencies: server_deps)
server_main = []
