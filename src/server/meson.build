# GetInterfaceDescription returns these files.
interfaces = configuration_data()
foreach name : ['io.uncored', 'org.varlink.service']
        interfaces.set_quoted(name.underscorify().to_upper(), fs.read(name + '.varlink').replace('\n', '\\n'))
endforeach
configure_file(output: 'interfaces.h', configuration: interfaces)

server_sources = files(
        'buffer.c',
        'connection.c',
        'control.c',
        'descriptor.c',
        'feed.c',
        'fresh.c',
        'http.c',
        'listener.c',
        'method-admin.c',
        'method-describe.c',
        'method-history.c',
        'method-read.c',
        'method-watch.c',
        'prometheus.c',
        'prometheus-health.c',
        'prometheus-series.c',
        'prometheus-template.c',
        'quota.c',
        'render.c',
        'sample.c',
        'sandbox.c',
        'server.c',
        'setup.c',
        'stream.c',
        'timer.c',
        'varlink.c',
        'view.c',
)
server_deps = [base_dep, metrics_dep, libjansson, libm, libmicrohttpd, libseccomp, libsystemd]
server_lib = static_library('server', server_sources, dependencies: server_deps)
server_dep = declare_dependency(link_with: server_lib, dependencies: server_deps)
server_main = files('main.c')
