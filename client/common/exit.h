#pragma once

enum exit_status {
	EXIT_FINDINGS = 1, /* the report was made, and it found something wrong */
	EXIT_TROUBLE = 2,  /* no report: a usage error, or input that cannot be read */
};
