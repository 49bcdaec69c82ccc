engine_sources = files()
