ledger_lib = static_library(
        'ledger',
        files('file.c', 'format.c', 'history-format.c', 'history-reader.c', 'history-writer.c', 'names.c', 'snapshot.c', 'write.c'),
        dependencies: base_dep,
)
ledger_dep = declare_dependency(link_with: ledger_lib, dependencies: base_dep)
