"""What is shown of learned tables and their audits."""
