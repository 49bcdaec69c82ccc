report_sources += files('address.c')
