target_sources = files()
