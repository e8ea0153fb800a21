"""Why a learned table is wrong: each suspected mistake is solved, and fitted to the table."""
