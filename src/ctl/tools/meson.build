tools_sources = []
tools_dependencies = []
